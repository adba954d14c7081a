// The sums over a few nodes' partners, which the likelihoods then turn into the gradient.
#pragma once

#include "math/pairs_partners.h"
#include "math/pairs_steppers.h"

namespace fastrel {

template <class Node, class Model>
struct PartnerSums {
  using L = typename Node::Lanes;
  using Real = typename L::Real;

  // What a node carries from stage to stage.
  struct Visit {
    PartnerSample sample;
    int n_held;
    float activity, normal, exponential;
    float summed_link_bases = 0, drawn = 0, settled = 0;  // the last two are sums of φ
    PairSums<Real> pairs{};
  };

  const PairsArguments& a_;
  float *const memory_, *const sums_;
  Real log_likelihood_{}, expected_links_{};

  FASTREL_LANES Node view(const Visit* visits, int at) const {
    return Node(a_, memory_, at, visits[at].sample.node, visits[at].n_held, visits[at].activity, sums_);
  }

  // Each node's partners from `first` on, as many as there are slots. While one node's rows are summed, those
  // of the next but one are fetched.
  FASTREL_LANES void add_partners(Visit* visits, int n_nodes, int first) {
    Slots slots[L::kNodes] = {};
    for (int at = 0; at < n_nodes; ++at) {
      const PartnerSample& sample = visits[at].sample;
      const int count = greater(0, lesser(int(L::kPartners), sample.count() - first));
      slots[at] = {first, greater(0, lesser(count, sample.links.count - first)), count};
      list_partners(view(visits, at), sample, slots[at]);
    }
    L::sync();
    for (int at = 0; at < lesser(2, n_nodes); ++at) prefetch(at, 0, slots[at].count);
    for (int at = 0; Model::kHasCorrections && at < n_nodes; ++at) {
      auto& partners = view(visits, at).scratch.partners();
      L::for_each(0, int(round_up(slots[at].count, L::kCount)),
                  [&](int slot) { partners.odds[slot] = a_.corrections[partners.nodes[slot]]; });
    }
    for (int at = 0; at < n_nodes; ++at) find_odds(view(visits, at), slots[at].count);
    L::sync();
    for (int at = 0; at <= n_nodes; ++at) {
      if (at < n_nodes) find_gains(view(visits, at), slots[at].count);
      L::sync();
      if (at > 0) {
        const int next = lesser(at + 1, n_nodes - 1);
        accumulate(view(visits, at - 1), slots[at - 1], view(visits, next).scratch.partners().nodes);
        if (L::kNodes > 1) prefetch(next, slots[at - 1].count, slots[next].count);
      }
      if (at < n_nodes) weigh_partners(view(visits, at).scratch.partners(), visits[at], slots[at]);
    }
    L::sync();
  }

 private:
  FASTREL_LANES void prefetch(int at, int begin, int end) const {
    const int32_t* partners = Scratch<L>(memory_, 0, at).partners().nodes;
    L::for_each(begin, end, [&](int slot) { Node::prefetch(a_, partners[slot]); });
  }

  FASTREL_LANES void list_partners(const Node& node, const PartnerSample& sample, Slots slots) const {
    auto& partners = node.scratch.partners();
    for (int slot = 0; slot < slots.count; slot += L::kCount) {
      typename L::Index partner;
      Real weight;
      sample.list_rows<L>(a_, slots.first + slot, partner, weight);
      L::store(partners.nodes, slot, partner);
      L::store(partners.weights, slot, weight);
    }
  }

  FASTREL_LANES void find_odds(const Node& node, int count) const {
    auto& partners = node.scratch.partners();
    for (int slot = 0; slot < count; slot += L::kCount) {
      const Real activity = Model::kHasCorrections ? exponential(L::load(partners.odds, slot)) : Real{} + 1.f;
      L::store(partners.activities, slot, activity * L::load(partners.weights, slot));
      L::store(partners.odds, slot, activity * node.activity);
      L::store(partners.gains, slot, Real{});
    }
  }

  FASTREL_LANES void find_gains(const Node& node, int count) const {
    auto& partners = node.scratch.partners();
    if constexpr (Node::kIsSparse) node.lay_out_partners(int(round_up(count, L::kTile)));
    for (int first = 0; first < count; first += L::kTile) {
      Real gains[L::kTile] = {};
      for (int column = 0; column < node.width; column += L::kCount) {
        const Real probe = node.get(kProbe, column), factor = L::load(node.factors, column);
        FASTREL_UNROLL
        for (int at = 0; at < L::kTile; ++at) {
          const Real partner = L::load(node.partner(first + at), column);
          gains[at] += probe * Model::gain(partner, factor, partners.odds[first + at]);
        }
      }
      L::store_sums(partners.gains + first, gains);
    }
  }

  FASTREL_LANES void weigh_partners(Partners<L::kPartners>& partners, Visit& visit, Slots slots) {
    for (int slot = 0; slot < slots.count; slot += L::kCount) {
      const auto is_link = to_real(L::indices(slot)) < float(slots.n_links);
      const Real weight = L::load(partners.weights, slot), odds = L::load(partners.odds, slot);
      const WeighedPair<Model, Real, std::decay_t<decltype(is_link)>> pair(
          is_link, weight, Model::base(a_, odds), L::load(partners.gains, slot));
      const RowWeights<Real> row = pair.row_weights(odds, Real{});
      L::store(partners.gains, slot, row.gain);
      L::store(partners.slopes, slot, row.slope);
      L::store(partners.base_slopes, slot, row.base_slope);
      visit.pairs.add(pair);
      log_likelihood_ += weight * pair.log_likelihood();
      expected_links_ += weight * pair.link;
    }
  }

  FASTREL_LANES void accumulate(const Node& node, Slots slots, const int32_t* ahead) const {
    int column = 0;
    for (; column + L::kColumns * L::kCount <= node.width; column += L::kColumns * L::kCount)
      accumulate_columns<L::kColumns>(node, column, slots, ahead);
    for (; column < node.width; column += L::kCount) accumulate_columns<1>(node, column, slots, ahead);
  }

  template <int kColumns>
  FASTREL_LANES static void accumulate_columns(const Node& node, int column, Slots slots,
                                               const int32_t* ahead) {
    if (slots.n_links > 0) add_rows<true, kColumns>(node, column, 0, slots.n_links, ahead);
    if (slots.n_links < slots.count)
      add_rows<false, kColumns>(node, column, slots.n_links, slots.count, ahead);
  }

  template <bool kLinks, int kColumns>
  FASTREL_LANES static void add_rows(const Node& node, int first, int begin, int end, const int32_t* ahead) {
    const auto& partners = node.scratch.partners();
    Real factors[kColumns];
    typename Model::ColumnSums sums[kColumns];
    FASTREL_UNROLL
    for (int at = 0; at < kColumns; ++at) factors[at] = L::load(node.factors, first + at * L::kCount);
    for (int slot = begin; slot < end; ++slot) {
      const float* row = node.partner(slot) + first;
      if (L::kNodes > 1) node.prefetch_columns(ahead[slot], first, kColumns * L::kCount);
      const RowWeights<float> weights{partners.odds[slot], partners.gains[slot], partners.slopes[slot],
                                      partners.base_slopes[slot], partners.activities[slot]};
      FASTREL_UNROLL
      for (int at = 0; at < kColumns; ++at) sums[at].add(L::load(row, at * L::kCount), factors[at], weights);
    }
    FASTREL_UNROLL
    for (int at = 0; at < kColumns; ++at) sums[at].add_to(node, first + at * L::kCount, factors[at], kLinks);
  }
};

}  // namespace fastrel
