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

// What one partner's row is weighed by in a node's sums. `Partners` describes each.
template <class Real>
struct RowWeights {
  Real odds, gain, slope, base_slope, activity;
};

// A sampled pair, once its gain is known.
template <class Model, class Real, class Mask>
struct WeighedPair {
  Mask is_link;
  Real weight, base, excess, link, likelihood;
  Real coefficient;  // c = weight / likelihood

  FASTREL_LANES WeighedPair(Mask linked, Real pair_weight, Real pair_base, Real gain)
      : is_link(linked),
        weight(pair_weight),
        base(pair_base),
        excess(gain * Model::gain_scale(base)),
        link(lesser(greater(base + excess, Real{} + 1e-25f), Real{} + (1.f - 1e-6f))),
        likelihood(is_link ? link : 1.f - link),
        coefficient(quotient(weight, likelihood)) {}

  FASTREL_LANES Real base_slope() const { return coefficient * base * (1.f - base); }
  FASTREL_LANES RowWeights<Real> row_weights(Real odds, Real activity) const {
    return {odds, coefficient * Model::gain_scale(base), coefficient * odds, base_slope(), activity};
  }
  // Rounding 1 - p would lose a small p.
  FASTREL_LANES Real log_likelihood() const {
    return (is_link || link > 1e-3f) ? logarithm(likelihood) : -link * (1.f + 0.5f * link);
  }
};

// Sums over a node's partners: each lane's share, or the total.
template <class Real>
struct PairSums {
  Real link_bases{};       // Σ c × base, over links
  Real non_link_excess{};  // Σ c × (probability - base), over non-links
  Real base_slopes{};      // Σ ±c × base (1 - base)

  template <class Pair>
  FASTREL_LANES void add(const Pair& pair) {
    link_bases += pair.is_link ? pair.coefficient * pair.base : Real{};
    non_link_excess += pair.is_link ? Real{} : pair.coefficient * pair.excess;
    base_slopes += pair.is_link ? pair.base_slope() : -pair.base_slope();
  }

  template <class L>
  FASTREL_LANES PairSums<float> total() const {
    return {L::sum(link_bases), L::sum(non_link_excess), L::sum(base_slopes)};
  }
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
FASTREL_LANES void finish_memberships(const Node& node, const PairSums<float>& pairs, Real missed_excess) {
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
  static constexpr bool kHasCorrections = true, kIsFull = false;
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

  // Some columns' sums over a node's links, or over its non-links.
  struct ColumnSums {
    Real gains{}, slopes{}, base_slopes{}, covered{};

    FASTREL_LANES void add(Real partner, Real factor, const RowWeights<float>& weights) {
      const Real no_link = L::rough_reciprocal(1.f + factor * weights.odds);
      gains += partner * no_link * weights.gain;
      slopes += partner * no_link * no_link * weights.slope;
      base_slopes += partner * weights.base_slope;
      covered += partner * weights.activity;
    }

    FASTREL_LANES void add_to(const Node& node, int column, Real factor, bool are_links) const {
      node.add_to(are_links ? kLinkGains : kNonLinkGains, column, gains * (factor - 1.f));
      node.add_to(are_links ? kLinkSlopes : kNonLinkSlopes, column, slopes * factor);
      node.add_to(kBaseSlopes, column, are_links ? base_slopes : -base_slopes);
      node.add_to(kCovered, column, covered);
    }
  };

  FASTREL_LANES static Slope finish(const Node& node, const PairSums<float>& pairs) {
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

  struct ColumnSums {
    Real gains{}, covered{};

    FASTREL_LANES void add(Real partner, Real, const RowWeights<float>& weights) {
      gains += partner * weights.gain;
      covered += partner * weights.activity;
    }

    FASTREL_LANES void add_to(const Node& node, int column, Real, bool are_links) const {
      node.add_to(are_links ? kLinkGains : kNonLinkGains, column, gains);
      node.add_to(kCovered, column, covered);
    }
  };
};

template <class Node>
struct Assortative : Linear<Node> {
  using L = typename Node::Lanes;
  using Real = typename L::Real;
  static constexpr bool kIsFull = false;

  FASTREL_LANES static Real probe(const Node& node, int column) {
    return L::load(node.own, column) * (L::load(node.factors, column) - node.a.background);
  }

  FASTREL_LANES static Slope finish(const Node& node, const PairSums<float>& pairs) {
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
  static constexpr bool kIsFull = true;

  // B π_a, for the symmetric B = σ(q). Most of a node's shares are zero.
  FASTREL_LANES static void set_probe(const Node& node) {
    const PairsArguments& a = node.a;
    for (int column = 0; column < a.width; column += L::kCount) node.set(kProbe, column, Real{});
    for (int group = 0; group < a.n_groups; ++group) {
      const float own = node.own[group];
      for (int column = 0; own != 0.f && column < a.width; column += L::kCount)
        node.add_to(kProbe, column, own * L::load(a.factors + a.row(group), column));
    }
  }

  // Some columns of B times the links' gains and the non-links'. Independent sums hide each other's latency.
  template <int kColumns>
  FASTREL_LANES static void map_gains(const Node& node, int first) {
    const PairsArguments& a = node.a;
    const float *links = node.scratch[kLinkGains], *non_links = node.scratch[kNonLinkGains];
    Real counts[kColumns] = {}, rates[kColumns] = {};
    for (int group = 0; group < a.n_groups; ++group) {
      FASTREL_UNROLL
      for (int at = 0; at < kColumns; ++at) {
        const Real factor = L::load(a.factors + a.row(group), first + at * L::kCount);
        counts[at] += links[group] * factor;
        rates[at] += non_links[group] * factor;
      }
    }
    FASTREL_UNROLL
    for (int at = 0; at < kColumns; ++at) {
      node.set(kCounts, first + at * L::kCount, counts[at]);
      node.set(kRates, first + at * L::kCount, rates[at]);
    }
  }

  FASTREL_LANES static Slope finish(const Node& node, const PairSums<float>& pairs) {
    const PairsArguments& a = node.a;
    Real missed_excess{};
    for (int column = 0; column < a.width; column += L::kCount) {
      const Real missed = missed_by_sample(node, column);
      node.add_to(kNonLinkGains, column, missed);
      missed_excess += node.get(kProbe, column) * missed;
    }
    L::sync();
    int first = 0;
    for (; first + L::kColumns * L::kCount <= a.width; first += L::kColumns * L::kCount)
      map_gains<L::kColumns>(node, first);
    for (; first < a.width; first += L::kCount) map_gains<1>(node, first);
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
