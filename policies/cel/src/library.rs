//! The functions and types that an expression can name.

use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, Expr, LiteralValue};
use cel::{Context, Env, ExecutionError, IdedExpr, extensions};

use crate::spelling::nearest;
use crate::{quantity, version};

pub static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_extension(extensions::strings).expect("it is made to extend the standard library");
    env.add_extension(quantity::extension).expect("its names are its own");
    env.add_extension(version::extension).expect("its overloads are its own");
    Arc::new(env)
});

// An environment can be asked for a name but not for its names. So these only advise, and it decides.
const FUNCTIONS: &str = "bool bytes double duration dyn int isQuantity isSemver matches quantity semver \
    size string timestamp type uint";
const METHODS: &str = "add asApproximateFloat asInteger charAt compareTo contains endsWith format getDate \
    getDayOfMonth getDayOfWeek getDayOfYear getFullYear getHours getMilliseconds getMinutes getMonth getSeconds \
    hasValue indexOf isGreaterThan isInteger isLessThan join lastIndexOf lowerAscii major matches minor or \
    orValue patch replace reverse sign size split startsWith sub substring trim upperAscii value";

/// The parser expands these where they are written rightly, so one that is left over is not.
const MACROS: [(&str, &str); 6] = [
    ("has", "has(OBJECT.FIELD)"),
    ("all", "LIST.all(each, CONDITION)"),
    ("exists", "LIST.exists(each, CONDITION)"),
    ("exists_one", "LIST.exists_one(each, CONDITION)"),
    ("filter", "LIST.filter(each, CONDITION)"),
    ("map", "LIST.map(each, VALUE)"),
];

pub fn context() -> Context<'static, 'static> {
    Context::with_env(Arc::clone(&ENV))
}

/// A node that has no place in the source.
pub fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

pub fn call(target: Option<Expr>, name: &str, args: Vec<Expr>) -> Expr {
    let (target, args) = (target.map(node).map(Box::new), args.into_iter().map(node).collect());
    Expr::Call(CallExpr { func_name: name.to_owned(), target, args })
}

pub fn is_type(name: &str) -> bool {
    ENV.types().find_type(name).is_some()
}

/// Finds out by calling it: what exists only objects to its arguments.
pub fn is_declared(name: &str, is_method: bool) -> bool {
    let probe = call(is_method.then_some(Expr::Literal(LiteralValue::Null)), name, Vec::new());
    !matches!(context().resolve(&node(probe)), Err(ExecutionError::UndeclaredReference(_)))
}

/// Says what to write if there is no such function or method.
pub fn check_call(name: &str, is_method: bool) -> Result<(), String> {
    let is_operator = name.starts_with('@') || !name.contains(|letter: char| letter.is_ascii_alphabetic());
    if is_operator || is_declared(name, is_method) {
        return Ok(());
    }
    if let Some((_, usage)) = MACROS.iter().find(|(known, _)| *known == name) {
        return Err(format!("{name} is written {usage}"));
    }
    if is_declared(name, !is_method) {
        return Err(format!("{name} is written {}{name}(…)", if is_method { "" } else { "VALUE." }));
    }
    let (kind, names) = if is_method { ("method", METHODS) } else { ("function", FUNCTIONS) };
    Err(match nearest(name, names.split(' ').chain(MACROS.map(|(known, _)| known))) {
        Some(meant) => format!("there is no {kind} {name}; write {meant}"),
        None => format!("there is no {kind} {name}; the {kind}s are {}", names.replace(' ', ", ")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_is_advised_exists() {
        for (names, is_method) in [(FUNCTIONS, false), (METHODS, true)] {
            for name in names.split(' ') {
                assert!(is_declared(name, is_method), "{name}");
            }
        }
    }
}
