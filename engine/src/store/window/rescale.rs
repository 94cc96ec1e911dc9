//! Gives the quantiles of some groups the resolution that their values now call for.

use foldhash::{HashMap, HashSet};

use super::node::Node;
use crate::group::Id;
use crate::store::log::Log;
use crate::store::partial::Layout;
use crate::store::sketch::quantile::{self, BUCKETS_MAX};

/// `nodes` are all of the window's, each with its group. They keep their exact values, so nothing is lost on the way
/// from coarse buckets back to fine ones.
pub fn rescale<'a>(log: &mut Log, layout: Layout, nodes: impl Iterator<Item = (Id, &'a mut Node)>) {
    let groups: HashSet<Id> = log.groups_to_rescale();
    if groups.is_empty() {
        return;
    }
    let mut members: HashMap<Id, Vec<&mut Node>> = groups.iter().map(|&group| (group, Vec::new())).collect();
    for (group, node) in nodes {
        if let Some(members) = members.get_mut(&group) {
            members.push(node);
        }
    }
    for (group, nodes) in members {
        let values = nodes.iter().flat_map(|node| node.values(layout));
        let mut exact: Vec<_> = values.map(|value| quantile::bucket_of(value, 0)).collect();
        exact.sort_unstable();
        exact.dedup();
        let totals = &mut log.touch(group).totals;
        nodes.iter().for_each(|node| node.contribute(layout, -1.0, totals));
        totals.finish_weighing();
        // Dropping a bit at most halves the buckets, so there are still more than an entry has, unless they are exact.
        totals.restart_buckets(quantile::bits_to_fit(&exact, 0, 2 * BUCKETS_MAX));
        for node in nodes {
            node.count_keys(layout, totals);
            node.contribute(layout, 1.0, totals);
        }
    }
}
