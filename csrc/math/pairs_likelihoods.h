// The three likelihoods, for one node a. With P_k the probability of a link to b given that a drew k, each
// sums the gains P_k - base over partners, and turns the sums into the gradient.
//
// The control variate: P_k is nearly proportional to t_b π_bk, whose total over all nodes is known. What the
// weighted sample misses of that total has mean zero, and is added to the non-links' sum at first order.
#pragma once

#include "math/pairs_dense.h"

namespace fastrel {

template <class Real>
FASTREL_INLINE Real quotient(Real x, Real y) {
#ifdef __CUDA_ARCH__
  return x * reciprocal(y);
#else
  return x / y;
#endif
}

// Sums over a node's partners, with c = weight / likelihood.
struct PairSums {
  float link_bases;       // Σ c × base, over links
  float non_link_excess;  // Σ c × (probability - base), over non-links
  float base_slopes;      // Σ ±c × base (1 - base)
};

// The log likelihood's derivative by r, and roughly its curvature.
struct Slope {
  float gradient, curvature;
};

// What the weighted sample missed of the totals.
template <class Node>
FASTREL_LANES auto missed_by_sample(const Node& node, int column) {
  using L = typename Node::Lanes;
  return L::load(node.totals, column) - node.activity * L::load(node.own, column) -
         node.get(kCovered, column);
}

template <class Node, class Real>
FASTREL_LANES void add_slopes(const Node& node, int row, int column, Real links, Real non_links) {
  node.add_to_part(kSlopeRows + row, kSlopeRows + node.a.n_strength_rows() + row, column, links, non_links);
}

// Writes the counts and rates, from the whole gains.
template <class Node, class Real>
FASTREL_LANES void finish_memberships(const Node& node, const PairSums& pairs, Real missed_excess) {
  using L = typename Node::Lanes;
  const float shift = pairs.non_link_excess + L::sum(missed_excess);
  for (int column = 0; column < node.width; column += L::kCount) {
    node.set(kCounts, column, L::load(node.own, column) * (node.get(kCounts, column) + pairs.link_bases));
    node.set(kRates, column, node.get(kRates, column) - shift);
  }
}

template <class Node>
struct DegreeCorrected {
  using L = typename Node::Lanes;
  using Real = typename L::Real;
  static constexpr bool kHasCorrections = true;
  static constexpr int kSummedRows = kBaseSlopes + 1;

  // e^(q + r_a + r_b) factors, so a pair needs no exponential: σ(q + r_a + r_b) - base = base (e^q - 1) / (1
  // + e^q odds).
  FASTREL_LANES static Real probe(const Node& node, int column) {
    return L::load(node.own, column) * (L::load(node.factors, column) - 1.f);
  }
  FASTREL_LANES static Real gain(Real partner, Real factor, float odds) {
    return partner * L::rough_reciprocal(1.f + factor * odds);
  }
  FASTREL_LANES static Real base(const PairsArguments&, Real odds) { return quotient(odds, 1.f + odds); }
  FASTREL_LANES static Real gain_scale(Real base) { return base; }

  template <bool kLinks, int kColumns>
  FASTREL_LANES static void accumulate(const Node& node, int first, int begin, int end,
                                       const int32_t* ahead) {
    const auto& partners = node.scratch.partners();
    Real factors[kColumns], gains[kColumns] = {}, slopes[kColumns] = {}, base_slopes[kColumns] = {},
                            covered[kColumns] = {};
    FASTREL_UNROLL
    for (int at = 0; at < kColumns; ++at) factors[at] = L::load(node.factors, first + at * L::kCount);
    for (int slot = begin; slot < end; ++slot) {
      const float* row = node.partner(slot) + first;
      if (L::kNodes > 1) node.prefetch_columns(ahead[slot], first, kColumns * L::kCount);
      FASTREL_UNROLL
      for (int at = 0; at < kColumns; ++at) {
        const Real partner = L::load(row, at * L::kCount),
                   no_link = L::rough_reciprocal(1.f + factors[at] * partners.odds[slot]);
        gains[at] += partner * no_link * partners.gains[slot];
        slopes[at] += partner * no_link * no_link * partners.slopes[slot];
        base_slopes[at] += partner * partners.base_slopes[slot];
        covered[at] += partner * partners.activities[slot];
      }
    }
    FASTREL_UNROLL
    for (int at = 0; at < kColumns; ++at) {
      const int column = first + at * L::kCount;
      node.add(node.scratch[kLinks ? kLinkGains : kNonLinkGains], column, gains[at] * (factors[at] - 1.f));
      node.add(node.scratch[kLinks ? kLinkSlopes : kNonLinkSlopes], column, slopes[at] * factors[at]);
      node.add(node.scratch[kBaseSlopes], column, kLinks ? base_slopes[at] : -base_slopes[at]);
      node.add(node.scratch[kCovered], column, covered[at]);
    }
  }

  FASTREL_LANES static Slope finish(const Node& node, const PairSums& pairs) {
    Real missed_excess{}, gradient{}, curvature{};
    for (int column = 0; column < node.width; column += L::kCount) {
      // The gain for each unit of t_b, taken at the community's typical t.
      const Real own = L::load(node.own, column), inside = node.activity * L::load(node.factors, column);
      const Real missed = missed_by_sample(node, column) * (inside - node.activity) *
                          reciprocal(1.f + inside * L::load(node.typical, column));
      const Real links = own * node.get(kLinkSlopes, column);
      const Real non_links = own * (node.get(kNonLinkSlopes, column) + missed);
      add_slopes(node, 0, column, links, non_links);
      node.set(kCounts, column, node.get(kLinkGains, column));
      node.set(kRates, column, node.get(kNonLinkGains, column) + missed);
      missed_excess += own * missed;
      gradient += links - non_links - own * node.get(kBaseSlopes, column);
      curvature += non_links;
    }
    finish_memberships(node, pairs, missed_excess);
    return {L::sum(gradient) + pairs.base_slopes, L::sum(curvature)};
  }
};

// Where P is a fixed linear map of π_b, the map is applied once to the node and once to the sums, not to each
// pair.
template <class Node>
struct Linear {
  using L = typename Node::Lanes;
  using Real = typename L::Real;
  static constexpr bool kHasCorrections = false;
  static constexpr int kSummedRows = kCovered + 1;

  FASTREL_LANES static Real gain(Real partner, Real, float) { return partner; }
  FASTREL_LANES static Real base(const PairsArguments& a, Real) { return Real{} + a.background; }
  FASTREL_LANES static Real gain_scale(Real) { return Real{} + 1.f; }

  template <bool kLinks, int kColumns>
  FASTREL_LANES static void accumulate(const Node& node, int first, int begin, int end,
                                       const int32_t* ahead) {
    const auto& partners = node.scratch.partners();
    Real gains[kColumns] = {}, covered[kColumns] = {};
    for (int slot = begin; slot < end; ++slot) {
      const float* row = node.partner(slot) + first;
      if (L::kNodes > 1) node.prefetch_columns(ahead[slot], first, kColumns * L::kCount);
      FASTREL_UNROLL
      for (int at = 0; at < kColumns; ++at) {
        gains[at] += L::load(row, at * L::kCount) * partners.gains[slot];
        covered[at] += L::load(row, at * L::kCount) * partners.weights[slot];
      }
    }
    FASTREL_UNROLL
    for (int at = 0; at < kColumns; ++at) {
      node.add(node.scratch[kLinks ? kLinkGains : kNonLinkGains], first + at * L::kCount, gains[at]);
      node.add(node.scratch[kCovered], first + at * L::kCount, covered[at]);
    }
  }
};

template <class Node>
struct Assortative : Linear<Node> {
  using L = typename Node::Lanes;
  using Real = typename L::Real;

  FASTREL_LANES static Real probe(const Node& node, int column) {
    return L::load(node.own, column) * (L::load(node.factors, column) - node.a.background);
  }

  FASTREL_LANES static Slope finish(const Node& node, const PairSums& pairs) {
    Real missed_excess{};
    for (int column = 0; column < node.width; column += L::kCount) {
      const Real own = L::load(node.own, column), gain = L::load(node.factors, column) - node.a.background;
      const Real missed = missed_by_sample(node, column), links = node.get(kLinkGains, column);
      const Real non_links = node.get(kNonLinkGains, column) + missed;
      add_slopes(node, 0, column, own * links, own * non_links);
      node.set(kCounts, column, gain * links);
      node.set(kRates, column, gain * non_links);
      missed_excess += own * gain * missed;
    }
    finish_memberships(node, pairs, missed_excess);
    return {};
  }
};

template <class Node>
struct Full : Linear<Node> {
  using L = typename Node::Lanes;
  using Real = typename L::Real;

  // Some columns of B × `vector`, for the symmetric B = σ(q).
  FASTREL_LANES static Real apply(const PairsArguments& a, const float* vector, int column) {
    Real product{};
    for (int group = 0; group < a.n_groups; ++group)
      product += vector[group] * L::load(a.factors + a.row(group), column);
    return product;
  }

  FASTREL_LANES static Real probe(const Node& node, int column) { return apply(node.a, node.own, column); }

  FASTREL_LANES static Slope finish(const Node& node, const PairSums& pairs) {
    const PairsArguments& a = node.a;
    Real missed_excess{};
    for (int column = 0; column < a.width; column += L::kCount) {
      const Real missed = missed_by_sample(node, column);
      node.add(node.scratch[kNonLinkGains], column, missed);
      missed_excess += node.get(kProbe, column) * missed;
    }
    L::sync();
    for (int column = 0; column < a.width; column += L::kCount) {
      node.set(kCounts, column, apply(a, node.scratch[kLinkGains], column));
      node.set(kRates, column, apply(a, node.scratch[kNonLinkGains], column));
    }
    for (int group = 0; group < a.n_groups; ++group) {
      const float own = node.own[group];
      for (int column = 0; own > 0.f && column < a.width; column += L::kCount) {
        add_slopes(node, group, column, own * node.get(kLinkGains, column),
                   own * node.get(kNonLinkGains, column));
      }
    }
    L::sync();
    finish_memberships(node, pairs, missed_excess);
    return {};
  }
};

}  // namespace fastrel
