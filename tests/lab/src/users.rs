//! Who can talk to the API server, and with what rights.

use http::Method;
use serde_json::json;

use crate::lab::Lab;
use crate::wait::wait_until;

const RBAC: &str = "rbac.authorization.k8s.io";

/// Someone with a token. The audit log tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    /// The lab itself, its controllers and its kubelet. May do anything, and is not audited.
    Admin,
    /// Whom Bailiff runs as by default. May do anything.
    Bailiff,
    /// Whom kubectl runs as by default. May do anything.
    Kubectl,
    /// May do only what [`Lab::grant`] has allowed.
    Alice,
    /// Restricted, like [`User::Alice`].
    Bob,
    /// Restricted, like [`User::Alice`].
    Carol,
    /// The service account of `host/deploy`, for reading the audit log. To act as it, pass a token that
    /// the API server has issued: its name, with its colons, cannot be part of `KUBECONFIG`.
    Deployed,
}

impl User {
    pub(crate) const ALL: [Self; 7] =
        [Self::Admin, Self::Bailiff, Self::Kubectl, Self::Alice, Self::Bob, Self::Carol, Self::Deployed];

    /// The name that the API server knows the user by.
    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Bailiff => "bailiff",
            Self::Kubectl => "kubectl",
            Self::Alice => "alice",
            Self::Bob => "bob",
            Self::Carol => "carol",
            Self::Deployed => "system:serviceaccount:bailiff:bailiff",
        }
    }

    fn group(self) -> &'static str {
        match self {
            Self::Admin | Self::Bailiff | Self::Kubectl => "system:masters",
            Self::Alice | Self::Bob | Self::Carol | Self::Deployed => "restricted",
        }
    }
}

/// The bearer tokens of one lab.
pub(crate) struct Tokens {
    salt: u128,
}

impl Tokens {
    pub fn generate() -> Self {
        Self { salt: fastrand::u128(..) }
    }

    pub fn of(&self, user: User) -> String {
        format!("{}-{:032x}", user.name(), self.salt)
    }

    /// The contents of the API server's `--token-auth-file`.
    pub fn file(&self) -> String {
        User::ALL
            .map(|user| format!("{},{name},{name},{}\n", self.of(user), user.group(), name = user.name()))
            .concat()
    }
}

impl Lab {
    /// Gives `user` more rights in every namespace and API group, and waits until they apply.
    ///
    /// Each rule is verbs and resources, separated by spaces:
    /// `&[("get list", "pods nodes"), ("create", "pods/eviction")]`.
    pub async fn grant(&self, user: User, rules: &[(&str, &str)]) {
        let role_rules: Vec<_> = rules
            .iter()
            .map(|(verbs, resources)| {
                json!({"apiGroups": ["*"], "verbs": words(verbs), "resources": words(resources)})
            })
            .collect();
        let role = json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": "ClusterRole",
            "metadata": {"generateName": format!("{}-", user.name())},
            "rules": role_rules,
        });
        let role = self.create(role).await;
        let binding = json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": "ClusterRoleBinding",
            "metadata": {"name": role.name()},
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role.name()},
            "subjects": [{"apiGroup": RBAC, "kind": "User", "name": user.name()}],
        });
        self.create(binding).await;

        for (verbs, resources) in rules {
            for verb in words(verbs) {
                for resource in words(resources) {
                    let what = format!("{} may {verb} {resource}", user.name());
                    wait_until(&what, async || self.may(user, verb, resource).await).await;
                }
            }
        }
    }

    async fn may(&self, user: User, verb: &str, resource: &str) -> bool {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let review = json!({"spec": {
            "user": user.name(),
            "resourceAttributes": {"verb": verb, "resource": resource, "subresource": subresource},
        }});
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        self.expect(Method::POST, path, Some(review)).await["status"]["allowed"] == true
    }
}

fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}
