// The node-pair kernel's arrays. Nodes a and b draw communities k ~ π_a and l ~ π_b, and link with
// probability
//   degree-corrected   σ(q_k + r_a + r_b) if k = l, else σ(r_a + r_b)
//   assortative        σ(q_k) if k = l, else δ
//   full               σ(q_kl)
// A step moves each node of a batch from the state before that step, so no order of nodes can matter.
// With N nodes, K communities in rows padded to W, and R = K rows of q in the full model and 1 otherwise:
#pragma once

#include "core/random.h"

// Marks code that all the lanes of a group run together.
#ifdef __CUDACC__
#define FASTREL_LANES __device__ __forceinline__
#else
#define FASTREL_LANES FASTREL_INLINE
#endif

namespace fastrel {

enum Likelihood { kDegreeCorrected, kAssortative, kFull };
enum Stepper { kCoxIngersollRoss, kRiemannian, kLangevin };
enum Stage { kListPartners, kVisitNodes, kFoldSums, kFinishStep };

// The third word of a Philox counter. The others are the community, the node and the step.
enum Purpose : uint32_t {
  kForNode,
  kForArrival,
  kForStrength,
  kForPrior,
  kForBatch,
  kForMembership /* + attempt */
};

// The rows of a part's sums: Σ t π and Σ t² π with t = e^r, the scalars, then R rows of slopes for links and
// R for non-links.
enum PartRow { kActivityRow, kSquaresRow, kScalarRow, kSlopeRows };
enum Scalar { kLogLikelihood, kExpectedLinks, kPurity, kDeviations, kSquaredDeviations, kScalars };

constexpr int kFoldParts = 64;

struct PairsArguments {
  Launch launch;
  int64_t n_nodes, n_links;
  int n_groups, width, part_bits;
  int n_slots, node_width;  // Sparse rows have so many slots, and V = 2 × slots. Dense have none, and V = W.
  int likelihood, stepper;
  int max_links, n_non_links;  // A node's sample: up to this many links, and at least this many non-links.
  int n_batches;               // A step covers one in this many parts.
  int n_steps;
  uint32_t first_step;
  uint64_t key;
  float alpha;           // π ~ Dirichlet(α)
  float background;      // δ
  float strength_prior;  // degree-corrected: q's half-normal scale; else η in σ(q) ~ Beta(η, 1)
  float mean_prior;      // r ~ Normal(μ, s²), with μ and log s normal about zero, on these scales
  float spread_prior;

  const int64_t* offsets;     // [N + 1]
  const int32_t* neighbours;  // [2 × links]  sorted within each node
  const int32_t* pool;        // [N]          the nodes, by their leading community
  const int32_t* strata;      // [N, 2]       the run of the pool that each node is in
  const float* step_sizes;    // [steps, 2]   for π and for the rest; in host memory on every back end

  float* memberships;   // [N, V]  π
  float* corrections;   // [N]     r; zero unless degree-corrected
  float* strengths;     // [R, W]  q
  float* degree_prior;  // [2]     μ, log s
  float* trace;         // [steps, 5]  of the state before each step: the first three scalars, μ and s

  float* next_memberships;  // [N, V]  scratch; for a gradient, the counts n of each node's links by community
  float* next_corrections;  // [N]     scratch; for a gradient, the log posterior's by r
  float* factors;           // [R, W]  scratch: e^q if degree-corrected, else σ(q)
  float* totals;            // [2, W]  scratch: Σ t π, and Σ t² π over that
  float* part_sums;         // [parts, 3 + 2R, W]  scratch
  float* fold_sums;         // [folds, 3 + 2R, W]  scratch

  // Steps only. If not null, each step adds to them.
  float* membership_sums;  // [N, V]  the expected new π
  float* activity_sums;    // [N]     e^r

  // A GPU only. With `listed`, the gradient is found by a pass of its own, and waits for the step in
  // `next_memberships`, `rates` and `correction_slopes`. It needs dense rows of at most 256, and no full
  // model.
  void* listed;             // [room, 3]  scratch: each partner's row, weight and t, from `partner_starts` on
  void* correction_slopes;  // [N, 2]     scratch

  // Gradient only. That of the log likelihood by log φ_k, where π = φ / Σφ, is n_k - π_k (degree + rate_k).
  float* rates;              // [N, V]  as the counts: in a sparse row, a float for each slot
  float* strength_gradient;  // [2, R, W]  the log posterior's, and the non-links' pull against it
  float* prior_gradient;     // [2]

  // Stages only, for a shard. The arrays by node hold the nodes from `first_node` on, and then the rows of
  // some guests from other shards. The pool and the neighbours still give numbers in the whole graph.
  int stage;
  int32_t first_node;
  int first_part;                 // A stage covers the rows from this part's first,
  int64_t last_row;               // up to this one. In a whole step it is N.
  const int64_t* partner_starts;  // [nodes + 1]  room for each node's partners
  int32_t* partners;              // listed by their numbers; the caller puts their rows there for the visit

  FASTREL_INLINE Parts parts() const { return {last_row, part_bits}; }
  FASTREL_INLINE int64_t n_folds() const { return divide_up(parts().count(), kFoldParts); }
  FASTREL_INLINE int n_strength_rows() const { return likelihood == kFull ? n_groups : 1; }
  FASTREL_INLINE int64_t part_size() const { return row(kSlopeRows + 2 * n_strength_rows()); }
  FASTREL_INLINE int64_t row(int32_t index) const { return int64_t(index) * width; }
  FASTREL_INLINE int64_t node_row(int32_t node) const { return int64_t(node) * node_width; }
};

// What changes from one pass over the nodes to the next.
struct PairsStep {
  enum Task { kTotals, kGradient, kMove } task;
  uint32_t number;
  int batch;
  float membership_size, size;
  float* trace;
};

void pairs_steps(const PairsArguments& arguments);
void pairs_gradient(const PairsArguments& arguments);
// One stage of one step; with no step, of the totals that come before the first.
void pairs_stage(const PairsArguments& arguments);

}  // namespace fastrel
