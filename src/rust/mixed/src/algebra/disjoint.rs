//! Disjoint sets, each named by its least member.

#[derive(Default)]
pub struct DisjointSets(Vec<u32>);

impl DisjointSets {
    /// Adds members, each in a set of its own, and gives the number of the first.
    pub fn add(&mut self, count: usize) -> usize {
        let first = self.0.len();
        self.0.extend(first as u32..(first + count) as u32);
        first
    }

    pub fn find(&mut self, mut member: usize) -> usize {
        while self.0[member] as usize != member {
            self.0[member] = self.0[self.0[member] as usize];
            member = self.0[member] as usize;
        }
        member
    }

    pub fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b) as u32;
    }
}
