//! Which patterns must be evaluated before which.

use std::collections::HashMap;

use super::Pattern;

/// The patterns' indices, each after those of the patterns that it names. An error holds a cycle, in which each names
/// the next and the last names the first.
pub fn dependency_order(patterns: &[&Pattern]) -> Result<Vec<usize>, Vec<usize>> {
    let index_of: HashMap<&str, usize> = patterns.iter().enumerate().map(|(at, it)| (it.name.as_str(), at)).collect();
    let named = |index: usize| patterns[index].origins().into_iter().filter_map(|name| index_of.get(name).copied());
    let mut users = vec![Vec::new(); patterns.len()];
    let mut unmet = vec![0; patterns.len()];
    for (user, unmet) in unmet.iter_mut().enumerate() {
        *unmet = named(user).map(|used| users[used].push(user)).count();
    }

    let mut order: Vec<usize> = (0..patterns.len()).filter(|&index| unmet[index] == 0).collect();
    let mut done = 0;
    while let Some(&used) = order.get(done) {
        done += 1;
        for &user in &users[used] {
            unmet[user] -= 1;
            order.extend((unmet[user] == 0).then_some(user));
        }
    }

    // Whatever is left names something else that is left, so a walk among them must come round.
    let mut path = Vec::new();
    let mut next = unmet.iter().position(|&count| count > 0);
    while let Some(index) = next {
        if let Some(start) = path.iter().position(|&earlier| earlier == index) {
            return Err(path.split_off(start));
        }
        path.push(index);
        next = named(index).find(|&used| unmet[used] > 0);
    }
    Ok(order)
}
