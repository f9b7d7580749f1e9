//! A double-array trie (Aoe 1989): one array read for each byte of a prefix search.

const NONE: u32 = u32::MAX;
/// A node with several children searches this far from the array's end for free units. Nodes with a
/// single child fill the gaps that remain.
const SEARCH_WINDOW: usize = 512;

#[derive(Clone, Copy)]
struct Unit {
    /// The child for a byte lies at `base + byte`, if that unit names this one as its parent.
    base: u32,
    parent: u32,
    value: u32,
}

const FREE: Unit = Unit { base: 0, parent: NONE, value: NONE };

pub struct Trie {
    units: Vec<Unit>,
}

impl Trie {
    pub const ROOT: u32 = 0;

    /// Each key's value is its position. Of equal keys, the last one counts.
    pub fn new<'a>(keys: impl Iterator<Item = &'a str>) -> Self {
        let mut keys: Vec<(&[u8], u32)> = keys.map(str::as_bytes).zip(0..).collect();
        keys.sort_unstable();
        let mut units = vec![FREE; 256];
        let mut first_free = 256;
        let mut waiting = vec![(0, 0, &keys[..])];
        let mut children = Vec::new();
        while let Some((node, depth, below)) = waiting.pop() {
            let (ended, longer) = below.split_at(below.partition_point(|k| k.0.len() == depth));
            units[node].value = ended.last().map_or(NONE, |key| key.1);
            children.clear();
            let groups = longer.chunk_by(|a, b| a.0[depth] == b.0[depth]);
            children.extend(groups.map(|group| (group[0].0[depth] as usize, group)));
            let Some(&(lowest, _)) = children.first() else { continue };
            let is_free = |at: usize| units.get(at).is_none_or(|unit| unit.parent == NONE);
            while !is_free(first_free) {
                first_free += 1;
            }
            let mut base = first_free - lowest;
            if children.len() > 1 {
                base = base.max(units.len().saturating_sub(SEARCH_WINDOW));
            }
            while !children.iter().all(|(byte, _)| is_free(base + byte)) {
                base += 1;
            }
            // Leave room for any byte, so that a search never has to test for the array's end.
            units.resize(units.len().max(base + 256), FREE);
            units[node].base = base as u32;
            for &(byte, group) in &children {
                units[base + byte].parent = node as u32;
                waiting.push((base + byte, depth + 1, group));
            }
        }
        Self { units }
    }

    #[inline]
    pub fn child(&self, node: u32, byte: u8) -> Option<u32> {
        let child = self.units[node as usize].base + u32::from(byte);
        (self.units[child as usize].parent == node).then_some(child)
    }

    /// Calls `found` with the length and value of each key that `bytes` continues from `node`.
    #[inline]
    pub fn prefixes(&self, mut node: u32, bytes: &[u8], mut found: impl FnMut(usize, u32)) {
        for (index, &byte) in bytes.iter().enumerate() {
            let Some(child) = self.child(node, byte) else { return };
            node = child;
            let value = self.units[node as usize].value;
            if value != NONE {
                found(index + 1, value);
            }
        }
    }

    #[inline]
    pub fn longest_prefix(&self, node: u32, bytes: &[u8]) -> Option<(usize, u32)> {
        let mut longest = None;
        self.prefixes(node, bytes, |len, value| longest = Some((len, value)));
        longest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_prefixes_that_a_scan_finds() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut word = |len| -> String {
            (0..random.usize(..len))
                .map(|_| ['\0', 'a', 'b', 'é', '😀'][random.usize(..5)])
                .collect()
        };
        let keys: Vec<String> = (0..500).map(|_| word(6)).collect();
        let trie = Trie::new(keys.iter().map(String::as_str));
        for text in (0..500).map(|_| word(9)) {
            let mut found = Vec::new();
            trie.prefixes(Trie::ROOT, text.as_bytes(), |len, value| found.push((len, value)));
            let last_key = |len| keys.iter().rposition(|key| text.get(..len) == Some(key));
            let expected = (1..=text.len()).filter_map(|len| Some((len, last_key(len)? as u32)));
            assert_eq!(found, expected.collect::<Vec<_>>());
        }
    }
}
