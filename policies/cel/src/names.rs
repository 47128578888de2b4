//! Follows every name in an expression to what it stands for, as the library has no checker.

use std::collections::BTreeSet;
use std::mem;

use cel::IdedExpr;
use cel::common::ast::operators::{ADD, CONDITIONAL, EQUALS, IN, INDEX, NOT_EQUALS, OPT_INDEX, OPT_SELECT};
use cel::common::ast::{
    CallExpr, ComprehensionExpr, EntryExpr, Expr, ListExpr, LiteralValue, MapExpr, SelectExpr,
};

use crate::library;
use crate::shape::Shape;
use crate::variables::Variable;

/// What an expression names.
#[derive(Default)]
pub struct Names {
    pub variables: BTreeSet<Variable>,
    /// Each key whose reading fails where it is missing, and what to do about that.
    pub remedies: BTreeSet<(String, String)>,
    /// The variables of the comprehensions around the place that is being visited.
    locals: Vec<(String, Shape)>,
}

impl Names {
    /// Fails, with what to write, on a name that stands for nothing.
    ///
    /// It also makes the expression read an absent list or map as empty, since Kubernetes leaves empty ones
    /// out. Putting them into the objects instead would make `has()` true of them.
    pub fn resolve(expression: &mut IdedExpr) -> Result<Self, String> {
        let mut names = Self::default();
        names.visit(expression)?;
        Ok(names)
    }

    fn visit(&mut self, node: &mut IdedExpr) -> Result<Shape, String> {
        if spell(node).is_some_and(|name| library::is_type(&name)) {
            return Ok(Shape::Unknown);
        }
        match &mut node.expr {
            Expr::Ident(name) => self.variable(name),
            Expr::Select(select) if select.test => {
                self.field(&mut select.operand, &select.field, true).map(|_| Shape::Unknown)
            }
            Expr::Select(select) => {
                let shape = self.field(&mut select.operand, &select.field, false)?;
                match shape {
                    Shape::List(_) => node.expr = or_else(mem::take(select), Expr::List(ListExpr::default())),
                    Shape::Map { .. } => {
                        node.expr = or_else(mem::take(select), Expr::Map(MapExpr::default()));
                    }
                    _ => {}
                }
                Ok(shape)
            }
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(comprehension) => self.comprehension(comprehension),
            Expr::List(list) => {
                let shapes = self.visit_all(&mut list.elements)?;
                Ok(match shapes.into_iter().reduce(|all, next| all.or(&next)) {
                    None => Shape::Empty,
                    Some(element) if list.optional_indices.is_empty() => element.list(),
                    Some(_) => Shape::Unknown,
                })
            }
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.visit(&mut entry.key)?;
                        self.visit(&mut entry.value)?;
                    }
                }
                Ok(if map.entries.is_empty() { Shape::Empty } else { Shape::Unknown })
            }
            Expr::Struct(literal) => Err(format!("there is no type {}", literal.type_name)),
            Expr::Literal(_) | Expr::Unspecified => Ok(Shape::Unknown),
        }
    }

    fn visit_all(&mut self, nodes: &mut [IdedExpr]) -> Result<Vec<Shape>, String> {
        nodes.iter_mut().map(|node| self.visit(node)).collect()
    }

    fn variable(&mut self, name: &str) -> Result<Shape, String> {
        if let Some((_, shape)) = self.locals.iter().rfind(|(local, _)| local == name) {
            return Ok(shape.clone());
        }
        // The parser's own variables have names that nobody can write.
        let locals = self.locals.iter().map(|(local, _)| local.as_str());
        let locals = locals.filter(|local| !local.starts_with(['@', '#']));
        let variable = Variable::named(name.trim_start_matches('.'), locals.collect())?;
        self.variables.insert(variable);
        Ok(variable.shape())
    }

    fn field(&mut self, operand: &mut IdedExpr, key: &str, may_be_missing: bool) -> Result<Shape, String> {
        let owner = describe(operand);
        let shape = self.visit(operand)?;
        let remedy = match shape {
            _ if may_be_missing => None,
            Shape::Map { blank } => Some(format!("write {owner}[?'{key}'].orValue({blank})")),
            Shape::Record(_) => Some(format!("check has({owner}.{key}) first")),
            _ => None,
        };
        self.remedies.extend(remedy.map(|remedy| (key.to_owned(), remedy)));
        shape.field(&owner, key)
    }

    fn call(&mut self, call: &mut CallExpr) -> Result<Shape, String> {
        let name = call.func_name.as_str();
        if let (INDEX | OPT_INDEX | OPT_SELECT, [operand, key]) = (name, call.args.as_mut_slice())
            && let Some(key) = string(key)
        {
            let shape = self.field(operand, key, name != INDEX)?;
            return Ok(if name == INDEX { shape } else { shape.optional() });
        }

        // In `optional.of(x)`, what looks like a target is a part of the function's name.
        let prefix = call.target.as_deref().and_then(spell);
        let mut shapes = Vec::new();
        if !prefix.is_some_and(|prefix| library::is_declared(&format!("{prefix}.{name}"), false)) {
            if let Some(target) = &mut call.target {
                shapes.push(self.visit(target)?);
            }
            library::check_call(name, call.target.is_some())?;
        }
        shapes.extend(self.visit_all(&mut call.args)?);

        let has_literal = call.args.iter().any(|arg| matches!(arg.expr, Expr::Literal(_)));
        Ok(match (name, shapes.as_slice()) {
            (EQUALS | NOT_EQUALS, [Shape::Optional(_), _] | [_, Shape::Optional(_)]) if has_literal => {
                return Err("an optional never equals a plain value; write .orValue(…) after it".to_owned());
            }
            (IN, [_, record @ Shape::Record(_)]) => {
                string(&call.args[0]).map(|key| record.field(&describe(&call.args[1]), key)).transpose()?;
                Shape::Unknown
            }
            (INDEX, [container, _]) => container.element(),
            (OPT_INDEX, [container, _]) => container.element().optional(),
            (ADD | "or", [one, other]) | (CONDITIONAL, [_, one, other]) => one.or(other),
            ("orValue", [Shape::Optional(value), other]) => value.or(other),
            ("value", [Shape::Optional(value)]) => Shape::clone(value),
            _ => Shape::Unknown,
        })
    }

    fn comprehension(&mut self, fold: &mut ComprehensionExpr) -> Result<Shape, String> {
        let (range, start) = (self.visit(&mut fold.iter_range)?, self.visit(&mut fold.accu_init)?);
        let outside = self.locals.len();
        self.locals.push((fold.accu_var.clone(), start.clone()));
        self.locals.push((fold.iter_var.clone(), range.element()));
        self.visit(&mut fold.loop_cond)?;
        let end = start.or(&self.visit(&mut fold.loop_step)?);
        self.locals.truncate(outside);
        self.locals.push((fold.accu_var.clone(), end));
        let result = self.visit(&mut fold.result);
        self.locals.truncate(outside);
        result
    }
}

/// `OPERAND.?FIELD.orValue(DEFAULT)`.
fn or_else(select: SelectExpr, default: Expr) -> Expr {
    let field = Expr::Literal(LiteralValue::String(select.field.into()));
    let optional = library::call(None, OPT_SELECT, vec![select.operand.expr, field]);
    library::call(Some(optional), "orValue", vec![default])
}

fn string(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

/// The source of a plain path, such as `pod.spec.containers[0]`.
fn spell(node: &IdedExpr) -> Option<String> {
    match &node.expr {
        Expr::Ident(name) => Some(name.clone()),
        Expr::Select(select) if !select.test => Some(format!("{}.{}", spell(&select.operand)?, select.field)),
        Expr::Call(call) => match (call.func_name.as_str(), call.args.as_slice()) {
            (OPT_SELECT, [operand, field]) => Some(format!("{}.?{}", spell(operand)?, string(field)?)),
            (INDEX, [operand, IdedExpr { expr: Expr::Literal(LiteralValue::Int(index)), .. }]) => {
                Some(format!("{}[{}]", spell(operand)?, index.inner()))
            }
            (INDEX, [operand, key]) => Some(format!("{}['{}']", spell(operand)?, string(key)?)),
            _ => None,
        },
        _ => None,
    }
}

fn describe(node: &IdedExpr) -> String {
    spell(node).unwrap_or_else(|| "(…)".to_owned())
}
