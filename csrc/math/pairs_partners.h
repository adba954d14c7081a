// Which pairs a node's gradient is estimated from. They are drawn as they are used, a few at a time.
#pragma once

#include "math/pairs_scratch.h"

namespace fastrel {

// Evenly spaced picks from `size` items, from a random start: each item has the same chance, and none comes
// twice. Pick i is (i × size + start) / count, kept as quotients and remainders so that it fits 32 bits.
struct SystematicSample {
  int size, count;
  int stride, stride_rest, start, start_rest;
  float weight, inverse_count;

  FASTREL_INLINE static SystematicSample of(int64_t n_items, int64_t wanted, uint32_t random) {
    const int size = int(n_items), count = int(lesser(n_items, wanted));
    if (count == size || count == 0) return {size, count, 1, 0, 0, 0, 1.f, 0.f};
    const int start = int(uint64_t(random) * uint32_t(size) >> 32);
    return {size,          count,         size / count,        size % count,
            start / count, start % count, float(size) / count, 1.f / count};
  }

  // An index outside the sample gives some item all the same.
  template <class L, class Index>
  FASTREL_LANES Index pick(Index index) const {
    using Word = typename L::Word;
    index = Index(lesser(Word(index), Word{} + uint32_t(greater(count - 1, 0))));
    const Index carry = L::truncate((to_real(Word(index * stride_rest + start_rest)) + 0.5f) * inverse_count);
    return lesser(index * stride + start + carry, Index{} + greater(size - 1, 0));
  }
};

// A node's partners: its links, then nodes of its own community, where non-links tell the most, then the
// others.
struct PartnerSample {
  const int32_t* neighbours;
  int32_t node, stratum;
  SystematicSample links, near, far;

  FASTREL_INLINE static PartnerSample of(const PairsArguments& a, int32_t node, uint32_t random) {
    const int32_t* stratum = a.strata + 2 * int64_t(node);
    const auto links = SystematicSample::of(a.offsets[node + 1] - a.offsets[node], a.max_links, random);
    const auto near =
        SystematicSample::of(stratum[1] - stratum[0], (int64_t(a.n_non_links) + links.count) / 2, random);
    return {a.neighbours + a.offsets[node],
            node,
            stratum[0],
            links,
            near,
            SystematicSample::of(a.n_nodes - near.size, a.n_non_links / 2, random)};
  }

  FASTREL_INLINE static PartnerSample at_step(const PairsArguments& a, int32_t node, uint32_t step) {
    return of(a, node, Philox<uint32_t>(a.key, 0, uint32_t(a.first_node + node), kForNode, step).words[2]);
  }

  FASTREL_INLINE int count() const { return links.count + near.count + far.count; }

  // The partners from `first` on, one to a lane. Past the last, and for a pick that is no non-link, the
  // weight is zero.
  template <class L, class Index, class Real>
  FASTREL_LANES void list(const PairsArguments& a, int first, Index& partner, Real& weight) const {
    const Index index = Index(L::indices(first));
    const auto is_link = index < links.count, is_near = index < links.count + near.count;
    const int32_t self = a.first_node + node;
    partner = Index{} + self;
    weight = Real{};
    if (first + L::kCount > links.count) {
      const Index far_at = far.pick<L>(index - links.count - near.count);
      const Index at = is_near            ? stratum + near.pick<L>(index - links.count)
                       : far_at < stratum ? far_at
                                          : far_at + near.size;
      partner = index < count() ? L::gather(a.pool, lesser(at, Index{} + int32_t(a.n_nodes - 1))) : partner;
      weight = partner == self ? Real{} : is_near ? Real{} + near.weight : Real{} + far.weight;
      weight = distance_to_neighbours<L>(partner) == 0u ? Real{} : weight;
    }
    if (first < links.count) {
      partner = is_link ? L::gather(neighbours, links.pick<L>(index)) : partner;
      weight = is_link ? Real{} + links.weight : weight;
    }
  }

  // The same, but by the partners' rows in the arrays, which on a shard differ from their numbers.
  template <class L, class Index, class Real>
  FASTREL_LANES void list_rows(const PairsArguments& a, int first, Index& partner, Real& weight) const {
    list<L>(a, first, partner, weight);
    if (!a.partners) return;
    const auto at = lesser(L::indices(first), typename L::Word{} + uint32_t(count() - 1));
    partner = L::gather(a.partners + a.partner_starts[node], Index(at));
  }

  // Zero just where `partner` is a neighbour. Comparing with a short list beats gathering from it.
  template <class L, class Index, class Word = typename L::Word>
  FASTREL_LANES Word distance_to_neighbours(Index partner) const {
    if (links.size <= L::kScanned) {
      Word least = Word{} + 1u;
      for (int at = 0; at < links.size; ++at) least = lesser(least, Word(partner ^ neighbours[at]));
      return least;
    }
    Index place{};
    for (int left = links.size; left > 1; left -= left / 2)
      place = L::gather(neighbours, place + left / 2) <= partner ? place + left / 2 : place;
    return Word(partner ^ L::gather(neighbours, place));
  }
};

}  // namespace fastrel
