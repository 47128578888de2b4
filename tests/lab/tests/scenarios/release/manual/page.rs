//! Reads the README and the pages under `docs`.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::release::{checkout, entries, has_extension, read};

/// The parts of a page that can be checked.
#[derive(Default)]
pub struct Page {
    pub path: PathBuf,
    pub blocks: Vec<Block>,
    /// Of links and pictures.
    pub targets: Vec<String>,
    pub anchors: Vec<String>,
}

/// A block of code.
pub struct Block {
    /// `FILE:LINE`.
    pub place: String,
    /// Empty if it names none.
    pub language: String,
    pub text: String,
}

/// The README, and then the others in order of name.
pub fn pages() -> Vec<Page> {
    let mut paths = entries(&checkout().join("docs"));
    paths.retain(|path| has_extension(path, "md"));
    paths.insert(0, checkout().join("README.md"));
    paths.iter().map(|path| Page::read(path)).collect()
}

/// The blocks of every page, in order. Each one's place is printed as it is taken, for a failure's sake.
pub fn blocks() -> impl Iterator<Item = Block> {
    pages().into_iter().flat_map(|page| page.blocks).inspect(|block| eprintln!("{}", block.place))
}

/// The name and text of each file that the reader is to save. Its block begins with a line such as `# rules.yaml`.
pub fn named_files() -> impl Iterator<Item = (String, String)> {
    blocks().filter(|block| block.language == "yaml").filter_map(|block| {
        let name = block.text.lines().next()?.strip_prefix("# ")?.to_owned();
        let is_name = has_extension(Path::new(&name), "yaml") && !name.contains([' ', '/']);
        is_name.then_some((name, block.text))
    })
}

impl Page {
    pub fn read(path: &Path) -> Self {
        let markdown = read(path);
        let mut page = Self { path: path.to_owned(), ..Self::default() };
        // Of the heading or block that was opened last.
        let (mut text, mut language) = (String::new(), String::new());
        for (event, span) in Parser::new_ext(&markdown, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    text.clear();
                    language = info.to_string();
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented) | Tag::Heading { .. }) => {
                    text.clear();
                    language.clear();
                }
                Event::Text(part) | Event::Code(part) => text.push_str(&part),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::End(TagEnd::CodeBlock) => {
                    let line = markdown[..span.start].matches('\n').count() + 1;
                    let place = format!("{}:{line}", path.display());
                    page.blocks.push(Block { place, language: language.clone(), text: text.clone() });
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.targets.push(dest_url.to_string());
                }
                Event::Html(html) | Event::InlineHtml(html) => {
                    let sources = html.split("src=\"").skip(1).filter_map(|rest| rest.split_once('"'));
                    page.targets.extend(sources.map(|(source, _)| source.to_owned()));
                }
                _ => {}
            }
        }
        page
    }
}

/// As GitHub makes them.
fn anchor(heading: &str) -> String {
    let is_dropped = |character: char| !character.is_alphanumeric() && !matches!(character, '-' | '_');
    heading.to_lowercase().replace(' ', "-").replace(is_dropped, "")
}
