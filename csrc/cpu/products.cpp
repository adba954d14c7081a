#include "cpu/products.h"

#include "cpu/apart.h"
#include "cpu/multiply.h"

namespace fastrel {

void products_rows(const ProductArguments& a) {
  constexpr int kTileRows = 8 * kBlockRows, kTaskRows = 8 * kTileRows;
  prefer_huge_pages(a.out, a.n_rows * a.right_width);
  Tile right(a.left_width, a.right_width);
  right.copy_from(a.right, a.left_width, a.right_width);
  parallel_for_apart(a.launch, divide_up(a.n_rows, kTaskRows), [&](int64_t task) {
    const Span rows{task * kTaskRows, lesser(a.n_rows, (task + 1) * kTaskRows)};
    for (int64_t row = rows.begin; row < rows.end; row += kTileRows) {
      const int64_t start = row * a.right_width;
      const auto fetch = [&](int64_t t) __attribute__((always_inline)) {
        const int64_t next = lesser(row + kTileRows + t, a.n_rows - 1);
        prefetch_row(a.left, next, a.left_width);
        prefetch_row(a.out, next, a.right_width);
        if (a.add) prefetch_row(a.add, next, a.right_width);
      };
      multiply(as_rows(a.left + row * a.left_width, a.left_width), right, rows.count_from(row, kTileRows),
               a.left_width, a.right_width,
               WriteRows{a.out + start, a.add ? a.add + start : nullptr, a.right_width},
               Spread(fetch, kTileRows, n_pauses_in(kTileRows, a.left_width, a.right_width)));
    }
  });
}

void products_outer(const ProductArguments& a) {
  constexpr int kTileRows = 64;
  // Few enough parts that their sums take less room than the operands.
  Parts parts{a.n_rows, 9};
  while (parts.count() > 64 || (int64_t{1} << parts.bits) < 2 * a.right_width) ++parts.bits;

  std::vector<Tile> sums(size_t(parts.count()), Tile(0, 0));
  parallel_for(a.launch, parts.count(), [&](int64_t part) {
    Tile right(kTileRows, a.right_width);
    sums[part] = Tile(a.left_width, a.right_width);
    for (int64_t row = parts[part].begin; row < parts[part].end; row += kTileRows) {
      const int count = parts[part].count_from(row, kTileRows);
      right.copy_from(a.right + row * a.right_width, count, a.right_width);
      const auto fetch = [&](int64_t t) __attribute__((always_inline)) {
        const int64_t next = lesser(row + kTileRows + t, a.n_rows - 1);
        prefetch_row(a.left, next, a.left_width);
        prefetch_row(a.right, next, a.right_width);
      };
      multiply(transposed(as_rows(a.left + row * a.left_width, a.left_width)), right, a.left_width, count,
               a.right_width, AddTo(sums[part]),
               Spread(fetch, kTileRows, n_pauses_in(a.left_width, kTileRows, a.right_width)));
    }
  });
  const Parts bands{a.left_width, 5};
  parallel_for(a.launch, bands.count(), [&](int64_t band) {
    for (int64_t row = bands[band].begin; row < bands[band].end; ++row) {
      for (int64_t column = 0; column < a.right_width; column += kLanes) {
        Vec total{};
        for (const Tile& sum : sums) total += load(sum[row] + column);
        VecColumns(column, a.right_width).store(a.out + row * a.right_width, total);
      }
    }
  });
}

}  // namespace fastrel
