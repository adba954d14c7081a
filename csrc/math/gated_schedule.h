// The order of the layer's passes. A `Traversals` type runs each kind: `edges`, `rows` and `reduce`.
#pragma once

#include "math/gated_rows.h"

namespace fastrel {

template <class Traversals, template <Mode> class Pass>
void run_with_product(const GatedArguments& a) {
  if (Mode(a.mode) == Mode::kFused) Traversals::edges(Pass<Mode::kFused>{{a}});
  if (Mode(a.mode) == Mode::kUnfused) Traversals::edges(Pass<Mode::kUnfused>{{a}});
  if (Mode(a.mode) == Mode::kAffine) Traversals::edges(Pass<Mode::kAffine>{{a}});
}

template <class Traversals>
void run_gated_forward(const GatedArguments& a) {
  if (a.update_edges() && !a.training) {
    Traversals::reduce(BatchStatistics{{a, kEdgeNorm}});
    run_with_product<Traversals, GatherAndActivate>(a);
  } else if (a.update_edges()) {
    run_with_product<Traversals, GatherMessages>(a);
    Traversals::reduce(BatchStatistics{{a, kEdgeNorm}});
    Mode(a.mode) == Mode::kAffine ? Traversals::rows(ActivateAffine{{a}})
                                  : Traversals::rows(Activate<kEdgeNorm>{a});
  } else {
    Traversals::edges(GatherMessages<Mode::kNodesOnly>{{a}});
  }
  Traversals::rows(AverageMessages{{a}});
  Traversals::reduce(BatchStatistics{{a, kNodeNorm}});
  Traversals::rows(Activate<kNodeNorm>{a});
}

template <class Traversals>
void run_gated_backward(const GatedArguments& a) {
  Traversals::rows(SumNodeGradients{{a}});
  Traversals::reduce(NormGradients{{a, kNodeNorm}});
  if (a.update_edges()) {
    a.kept_sums ? Traversals::edges(SumEdgeGradients{{{a}}}) : run_with_product<Traversals, RecomputeSums>(a);
    Traversals::reduce(NormGradients{{a, kEdgeNorm}});
    Traversals::rows(TargetGradients<true>{{a}});
    run_with_product<Traversals, ScatterGradients>(a);
    if (Mode(a.mode) == Mode::kFused) Traversals::reduce(EdgeWeightGradient{a});
    if (Mode(a.mode) == Mode::kAffine) Traversals::reduce(LineGradients{a});
  } else {
    Traversals::rows(TargetGradients<false>{{a}});
    Traversals::edges(ScatterGradients<Mode::kNodesOnly>{{a}});
  }
  Traversals::rows(SourceGradients{{a}});
}

}  // namespace fastrel
