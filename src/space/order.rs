//! Variable orders that keep a decision diagram small: variables that share a rule stay close.

use itertools::Itertools;

/// FORCE mostly settles long before this, which only ends an order that keeps swapping.
const MAX_FORCE_ROUNDS: usize = 100;

/// Orders of `0..width` to try, the most promising first. `rules` lists each rule's variables.
pub fn candidate_orders(width: usize, rules: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut rules_of = vec![Vec::new(); width];
    for (index, rule) in rules.iter().enumerate() {
        rule.iter().for_each(|&variable| rules_of[variable].push(index));
    }
    let by_depth_first = depth_first(rules, &rules_of);
    let as_written: Vec<usize> = (0..width).collect();
    let orders = [
        force_order(&by_depth_first, rules, &rules_of),
        force_order(&as_written, rules, &rules_of),
        by_depth_first,
        as_written,
    ];
    orders.into_iter().unique().sorted_by_cached_key(|order| cut_cost(order, rules)).collect()
}

/// Walks the rule graph from its most used variable, which lays out a feature tree one subtree at a time.
fn depth_first(rules: &[Vec<usize>], rules_of: &[Vec<usize>]) -> Vec<usize> {
    let mut stack: Vec<usize> = (0..rules_of.len()).sorted_by_key(|&variable| rules_of[variable].len()).collect();
    let (mut placed, mut followed) = (vec![false; rules_of.len()], vec![false; rules.len()]);
    let mut order = Vec::new();
    while let Some(variable) = stack.pop() {
        if std::mem::replace(&mut placed[variable], true) {
            continue;
        }
        order.push(variable);
        let fresh = rules_of[variable].iter().filter(|&&rule| !std::mem::replace(&mut followed[rule], true));
        stack.extend(
            fresh.flat_map(|&rule| &rules[rule]).sorted_by_key(|&&next| std::cmp::Reverse(rules_of[next].len())).rev(),
        );
    }
    order
}

/// The FORCE heuristic of Aloul, Markov and Sakallah: each variable moves to the centre of its rules.
fn force_order(start: &[usize], rules: &[Vec<usize>], rules_of: &[Vec<usize>]) -> Vec<usize> {
    let mut order = start.to_vec();
    for _ in 0..MAX_FORCE_ROUNDS {
        let position = positions(&order);
        let centres: Vec<f64> = rules
            .iter()
            .map(|rule| rule.iter().map(|&v| position[v]).sum::<usize>() as f64 / rule.len() as f64)
            .collect();
        let centres_of_rules: Vec<f64> =
            rules_of.iter().map(|own| own.iter().map(|&rule| centres[rule]).sum::<f64>() / own.len() as f64).collect();
        if order.is_sorted_by_key(|&variable| centres_of_rules[variable]) {
            break;
        }
        order.sort_by(|&a, &b| centres_of_rules[a].total_cmp(&centres_of_rules[b]));
    }
    order
}

/// The sum over all cuts of the squared number of earlier variables that a later rule still needs.
fn cut_cost(order: &[usize], rules: &[Vec<usize>]) -> usize {
    let position = positions(order);
    let mut needed_until = position.clone();
    for rule in rules {
        let last = rule.iter().map(|&variable| position[variable]).max().unwrap_or(0);
        rule.iter().for_each(|&variable| needed_until[variable] = needed_until[variable].max(last));
    }
    let mut ending = vec![0; order.len()];
    needed_until.iter().for_each(|&last| ending[last] += 1);
    let open = ending.iter().scan(0, |open: &mut usize, ended| {
        *open = *open + 1 - ended;
        Some(*open)
    });
    open.map(|open| open * open).sum()
}

/// The inverse of an order: where each variable stands.
pub fn positions(order: &[usize]) -> Vec<usize> {
    let mut position = vec![0; order.len()];
    order.iter().enumerate().for_each(|(index, &variable)| position[variable] = index);
    position
}
