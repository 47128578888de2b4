#!/bin/sh
# Answers one HTTP CONNECT of the API server, as Konnectivity would, and so joins it to a pod.
set -eu
read -r _ target _
# The headers end with a line that holds only a carriage return.
while read -r header && [ "${#header}" -gt 1 ]; do :; done
printf 'HTTP/1.1 200 OK\r\n\r\n'
exec busybox nc "${target%:*}" "${target##*:}"
