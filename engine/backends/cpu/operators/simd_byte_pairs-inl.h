// Exact sums of products of bytes, on x86 without a dot product of bytes.
#if defined(SHAPEPROOF_SIMD_BYTE_PAIRS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEPROOF_SIMD_BYTE_PAIRS_INL_H
#undef SHAPEPROOF_SIMD_BYTE_PAIRS_INL_H
#else
#define SHAPEPROOF_SIMD_BYTE_PAIRS_INL_H
#endif

#include <algorithm>
#include <bit>

#include "engine/backends/cpu/operators/simd_byte_products-inl.h"
#include "engine/backends/cpu/operators/simd_byte_surveys-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE::bytes {

// Keeps the compiler from regrouping a chain of additions, for which it lacks the registers.
HWY_INLINE Sums InOrder(Sums sums) {
  asm("" : "+v"(sums.raw));
  return sums;
}

HWY_INLINE Sums Widened(hn::Vec<decltype(kI16)> pairs) {
  return hn::WidenMulPairwiseAdd(kI32, pairs, hn::Set(kI16, 1));
}

struct ByWidePairs {
  static HWY_INLINE Sums Start(Weights header, int32_t zero) {
    return hn::WidenMulPairwiseAdd(kI32, hn::BitCast(kI16, header),
                                   hn::Set(kI16, static_cast<int16_t>(-zero)));
  }
  static HWY_INLINE Sums Add(Sums sums, Quads a, Weights b) {
    return InOrder(hn::Add(sums, Widened(hn::SatWidenMulPairwiseAdd(kI16, a, b))));
  }
};

// Each lane holds two sums of 16 bits.
struct ByNarrowPairs {
  static HWY_INLINE Sums Start(Weights header, int32_t zero) {
    return hn::BitCast(
        kI32, hn::Mul(hn::BitCast(kI16, header), hn::Set(kI16, static_cast<int16_t>(-zero))));
  }
  static HWY_INLINE Sums Add(Sums sums, Quads a, Weights b) {
    const auto pairs = hn::SatWidenMulPairwiseAdd(kI16, a, b);
    return InOrder(hn::BitCast(kI32, hn::Add(hn::BitCast(kI16, sums), pairs)));
  }
};

// A header for each four steps of a chunk, made when the first tile needs them.
struct GroupHeaders {
  HWY_INLINE const int8_t* Of(const int8_t* step, int64_t steps) {
    for (int64_t first = 0; !made && first < steps; first += 4)
      WritePairHeader(step + first * kStepBytes, std::min<int64_t>(steps - first, 4),
                      data + first / 4 * kStepBytes);
    made = true;
    return data;
  }

  alignas(64) int8_t data[kChunkSteps / 4 * kStepBytes];
  bool made = false;
};

// One chunk of a tile, or some of its steps. `out` gets its sums, added to those at `before`.
template <int Rows>
struct PairChunk {
  using Wide = SumTile<Rows, ByWidePairs>;
  using Narrow = SumTile<Rows, ByNarrowPairs>;

  HWY_INLINE void Begin(Wide& tile) const {
    tile.Update([&](Sums, int r, int v) SP_VECTOR_LAMBDA {
      return hn::LoadU(kI32, before + r * kColumns + v * kLanes);
    });
    if (zero != 0) tile.AddHeader(header, zero);
  }
  HWY_INLINE void Begin(Narrow& tile) const {
    tile.Clear();
    tile.AddHeader(header, zero);
  }

  HWY_INLINE void End(Wide& tile) { tile.Store(out); }
  HWY_INLINE void End(Narrow& tile) {
    tile.Update([&](Sums sum, int r, int v) SP_VECTOR_LAMBDA {
      const int64_t at = r * kColumns + v * kLanes;
      hn::StoreU(hn::Add(Widened(hn::BitCast(kI16, sum)), hn::LoadU(kI32, before + at)), kI32,
                 out + at);
      return sum;
    });
    before = out;
  }

  const int8_t* Step(int64_t step) const { return b + step * kStepBytes; }

  template <typename Tile>
  HWY_INLINE void AddFrom(int64_t step) {
    Tile tile;
    Begin(tile);
    tile.AddSteps(a + step * kStepDepth, Step(step), steps - step);
    End(tile);
  }

  // For a zero point of 0. Returns how many steps that took.
  template <int Group>
  HWY_INLINE int64_t AddInGroups() {
    int64_t step = 0;
    for (; step + Group <= steps; step += Group) {
      Narrow tile;
      tile.template AddStep<true>(a + step * kStepDepth, Step(step));
      SP_UNROLL
      for (int i = 1; i < Group; ++i) tile.AddStep(a + (step + i) * kStepDepth, Step(step + i));
      End(tile);
    }
    return step;
  }

  // First the even weights of the risky steps and all of the others, and then the odd ones.
  template <typename Tile>
  HWY_INLINE void AddApart(uint32_t risky) {
    Tile tile;
    Begin(tile);
    const auto add = [&](int64_t step, int32_t kept) SP_VECTOR_LAMBDA {
      const Weights mask = hn::BitCast(kI8, hn::Set(kI32, kept));
      tile.AddStep(a + step * kStepDepth, hn::And(hn::Load(kI8, Step(step)), mask),
                   hn::And(hn::Load(kI8, Step(step) + kVectorBytes), mask));
    };
    static constexpr int32_t kKept[] = {-1, 0x00FF00FF};
    for (int64_t step = 0; step < steps; ++step) add(step, kKept[(risky >> step) & 1]);
    for (; risky != 0; risky &= risky - 1) add(std::countr_zero(risky), ~kKept[1]);
    End(tile);
  }

  HWY_INLINE void AddInFours(const int8_t* headers, uint32_t risky) const {
    PairChunk group = {a, headers, b, before, out, 4, zero};
    for (int64_t left = steps; left > 0; left -= 4, risky >>= 4) {
      if (left < 4 || risky % 16 != 0) {
        group.steps = std::min<int64_t>(left, 4);
        group.AddApart<Narrow>(risky % 16);
      } else {
        group.steps = 4;
        group.AddFrom<Narrow>(0);
      }
      group.a += 4 * kStepDepth, group.header += kStepBytes, group.b += 4 * kStepBytes;
    }
  }

  HWY_INLINE void Add(const RowChunk& rows, const ByteChunk& weights, GroupHeaders& headers) {
    const SquaredNorms &squares = rows.squares, &limits = weights.limits;
    const uint32_t risky =
        squares.one_step <= limits.one_step ? 0 : rows.risky_steps & weights.risky_steps;
    if (squares.whole <= limits.whole)
      return risky != 0 ? AddApart<Narrow>(risky) : AddFrom<Narrow>(0);
    const bool fours_fit = squares.four_steps <= limits.four_steps;
    if (Rows > 1 && fours_fit && zero != 0) return AddInFours(headers.Of(b, steps), risky);
    if (risky != 0) return AddApart<Wide>(risky);
    int64_t done = 0;
    if (zero == 0 && squares.two_steps <= limits.two_steps)
      done = fours_fit ? AddInGroups<4>() : AddInGroups<2>();
    if (done < steps) AddFrom<Wide>(done);
  }

  const uint8_t* a;
  const int8_t *header, *b;
  const int32_t* before;
  int32_t* out;
  int64_t steps;
  int32_t zero;
};

// Chunk by chunk, since neighbouring tiles tend to take the same way.
inline void MultiplyByPairs(const ByteRows& shared_rows, const BytePanel& shared_panel,
                            int32_t* out) {
  alignas(64) static constexpr int32_t kNoSums[kRows * kColumns] = {};
  const ByteRows rows = shared_rows;
  const BytePanel panel = shared_panel;
  const int64_t tiles = TilesOf(rows), in_tiles = RowsInTiles(rows);
  alignas(64) int8_t made_header[kStepBytes] = {};
  if (panel.steps == 0) std::fill_n(out, rows.count * kColumns, 0);
  for (int64_t chunk = 0, left = panel.steps; left > 0; ++chunk, left -= kChunkSteps) {
    const int64_t steps = std::min(left, kChunkSteps);
    const int8_t* b = panel.data + chunk * kChunkBytes;
    const int8_t* next = left > kChunkSteps ? b + kChunkBytes : panel.next;
    const int8_t* header =
        panel.headers != nullptr ? panel.headers + chunk * kStepBytes : made_header;
    if (panel.headers == nullptr && rows.zero != 0) WritePairHeader(b, steps, made_header);
    const uint8_t* a = rows.data + chunk * tiles * kTileBytes;
    const RowChunk* bounds = rows.chunks + chunk * tiles;
    const ByteChunk& weights = panel.chunks[chunk];
    GroupHeaders headers;
    const auto add = [&]<int Rows>(uint64_t row) SP_VECTOR_LAMBDA {
      int32_t* sums = out + row * kColumns;
      const RowChunk& tile = bounds[row / kRows];
      PairChunk<Rows>{
          a + row * kChunkDepth, header, b, chunk == 0 ? kNoSums : sums, sums, steps, tile.zero}
          .Add(tile, weights, headers);
    };
    int64_t row = 0;
    for (; row < in_tiles; row += kRows) {
      PrefetchShare(next, row / kRows);
      add.template operator()<kRows>(row);
    }
    for (; row < rows.count; ++row) add.template operator()<1>(row);
  }
}

}  // namespace shapeproof::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();

#endif
