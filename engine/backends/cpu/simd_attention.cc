#include "engine/backends/cpu/simd_attention.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/simd_targets.h"
#include "hwy/cache_control.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/backends/cpu/simd_attention.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "engine/backends/cpu/simd_halves-inl.h"
#include "engine/backends/cpu/simd_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shapeproof::HWY_NAMESPACE {
namespace {

// Three queries by four keys, or by four vectors of a value, fill 12 of AVX2's 16 registers.
constexpr int kTileQueries = 3;
constexpr int kTileKeys = 4;
constexpr int kTileVectors = 4;
// This many values are added up between a load and a store of the sums.
constexpr int kValuesAtOnce = 8;
constexpr int64_t kLineBytes = 64;
constexpr int64_t kPrefetchBytes = 2048;

// Reads the tokens in order, copying those that are carried.
class TokenReader {
 public:
  explicit TokenReader(const TokenRows& tokens)
      : tokens_(tokens),
        size_(tokens.size * ElementBytes(tokens.dtype)),
        stride_(tokens.stride * ElementBytes(tokens.dtype)),
        streams_(tokens.streams && size_ % kLineBytes == 0 && stride_ % kLineBytes == 0 &&
                 reinterpret_cast<uintptr_t>(tokens.rows) % kLineBytes == 0) {}

  HWY_INLINE const void* Read(int64_t token) const {
    char* row = static_cast<char*>(tokens_.rows) + token * stride_;
    if (token >= tokens_.carried) {
      for (int64_t i = 0; i < size_ && stride_ == size_; i += kLineBytes) {
        __builtin_prefetch(row + kPrefetchBytes + i);
      }
      return row;
    }
    const char* past = static_cast<const char*>(tokens_.past) + token * size_;
    if (!streams_) {
      for (int64_t i = 0; i < size_; i += kLineBytes) {
        __builtin_prefetch(past + kPrefetchBytes + i);
        __builtin_prefetch(row + kPrefetchBytes + i, /*write=*/1);
      }
      std::memcpy(row, past, size_);
      return past;
    }
    const hn::ScalableTag<uint8_t> bytes;
    for (int64_t i = 0; i < size_; i += kLineBytes) {
      __builtin_prefetch(past + kPrefetchBytes + i);
      SP_UNROLL
      for (size_t j = 0; j < kLineBytes; j += hn::MaxLanes(bytes)) {
        hn::Stream(hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(past) + i + j), bytes,
                   reinterpret_cast<uint8_t*>(row) + i + j);
      }
    }
    return past;
  }

  // Other threads may read the copies after this.
  void Finish() const {
    if (streams_ && tokens_.carried > 0) hwy::FlushStream();
  }

 private:
  const TokenRows tokens_;
  const int64_t size_, stride_;  // In bytes.
  const bool streams_;
};

// Calls tile(first, Count) so as to cover `count` queries. A last single one would waste loads.
template <typename Tile>
HWY_INLINE void ForQueryTiles(int64_t count, const Tile& tile) {
  int64_t first = 0;
  for (; count - first >= kTileQueries && count - first != 4; first += kTileQueries) {
    tile(first, std::integral_constant<int, kTileQueries>());
  }
  for (; count - first >= 2; first += 2) tile(first, std::integral_constant<int, 2>());
  if (first < count) tile(first, std::integral_constant<int, 1>());
}

#if HWY_TARGET == HWY_SCALAR
HWY_INLINE void StoreSums(const Floats (&sums)[kTileKeys], float scale, float* out) {
  for (int k = 0; k < kTileKeys; ++k) out[k] = scale * hn::GetLane(sums[k]);
}
#else
template <typename Tag>
HWY_INLINE auto AddBlocks(Tag /*tag*/, hn::Vec<Tag> blocks) {
  if constexpr (hn::MaxLanes(Tag()) == kTileKeys) {
    return blocks;
  } else {
    const hn::Half<Tag> half;
    return AddBlocks(half, hn::Add(hn::LowerHalf(half, blocks), hn::UpperHalf(half, blocks)));
  }
}

// Transposing as it adds gives four sums of lanes for little more than the cost of one.
HWY_INLINE void StoreSums(const Floats (&sums)[kTileKeys], float scale, float* out) {
  const auto fold = [](Floats a, Floats b) SP_VECTOR_LAMBDA {
    return hn::Add(hn::InterleaveLower(kTag, a, b), hn::InterleaveUpper(kTag, a, b));
  };
  const hn::FixedTag<float, kTileKeys> four;
  const auto totals = AddBlocks(kTag, fold(fold(sums[0], sums[2]), fold(sums[1], sums[3])));
  hn::StoreU(hn::Mul(totals, hn::Set(four, scale)), four, out);
}
#endif

template <DType Stored, int Queries>
HWY_INLINE void ScoreTile(const void* const (&keys)[kTileKeys], const float* queries, int64_t size,
                          float scale, float* scores, int64_t stride) {
  Floats sums[Queries][kTileKeys];
  SP_UNROLL
  for (int q = 0; q < Queries; ++q) {
    SP_UNROLL
    for (int k = 0; k < kTileKeys; ++k) sums[q][k] = Splat(0);
  }
  const auto add = [&](const auto& load_query, const auto& load_key) SP_VECTOR_LAMBDA {
    Floats left[Queries];
    SP_UNROLL
    for (int q = 0; q < Queries; ++q) left[q] = load_query(queries + q * size);
    SP_UNROLL
    for (int k = 0; k < kTileKeys; ++k) {
      const Floats right = load_key(keys[k]);
      SP_UNROLL
      for (int q = 0; q < Queries; ++q) sums[q][k] = hn::MulAdd(left[q], right, sums[q][k]);
    }
  };
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) {
    add([i](const float* row) SP_VECTOR_LAMBDA { return LoadFloats(row + i); },
        [i](const void* row) SP_VECTOR_LAMBDA { return LoadWidened<Stored>(row, i); });
  }
  if (i < size) {
    add([&](const float* row) SP_VECTOR_LAMBDA { return hn::LoadN(kTag, row + i, size - i); },
        [&](const void* row) SP_VECTOR_LAMBDA { return LoadFewWidened<Stored>(row, i, size - i); });
  }
  SP_UNROLL
  for (int q = 0; q < Queries; ++q) StoreSums(sums[q], scale, scores + q * stride);
}

template <DType Stored>
void ScoreAs(const TokenRows& keys, const float* queries, int64_t count, float scale, float* scores,
             int64_t stride) {
  const TokenReader reader(keys);
  const int64_t size = keys.size;
  for (int64_t key = 0; key < keys.count; key += kTileKeys) {
    const int64_t taken = std::min<int64_t>(kTileKeys, keys.count - key);
    const void* rows[kTileKeys];
    for (int k = 0; k < kTileKeys; ++k) rows[k] = k < taken ? reader.Read(key + k) : rows[0];
    ForQueryTiles(count, [&](int64_t first, auto queries_here) SP_VECTOR_LAMBDA {
      constexpr int kQueries = decltype(queries_here)::value;
      float* out = scores + first * stride + key;
      float spare[kQueries][kTileKeys];
      const bool whole = taken == kTileKeys;
      ScoreTile<Stored, kQueries>(rows, queries + first * size, size, scale, whole ? out : spare[0],
                                  whole ? stride : kTileKeys);
      for (int q = 0; q < kQueries && !whole; ++q) std::copy_n(spare[q], taken, out + q * stride);
    });
  }
  reader.Finish();
}

struct ValueBlock {
  const void* rows[kValuesAtOnce];
  int64_t count, size;
};

// Only a single vector may be short, of `lanes` floats.
template <DType Stored, int Queries, int Vectors>
HWY_INLINE void MixTile(const ValueBlock& values, int64_t column, int64_t lanes,
                        const float* weights, int64_t stride, float* out) {
  const auto load = [&](const float* row, int v) SP_VECTOR_LAMBDA {
    return lanes < kLanes ? hn::LoadN(kTag, row + column, lanes)
                          : LoadFloats(row + column + v * kLanes);
  };
  Floats sums[Queries][Vectors];
  SP_UNROLL
  for (int q = 0; q < Queries; ++q) {
    SP_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[q][v] = load(out + q * values.size, v);
  }
#pragma GCC unroll 1
  for (int64_t k = 0; k < values.count; ++k) {
    Floats left[Queries];
    SP_UNROLL
    for (int q = 0; q < Queries; ++q) left[q] = Splat(weights[q * stride + k]);
    SP_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Floats right = lanes < kLanes
                               ? LoadFewWidened<Stored>(values.rows[k], column, lanes)
                               : LoadWidened<Stored>(values.rows[k], column + v * kLanes);
      SP_UNROLL
      for (int q = 0; q < Queries; ++q) sums[q][v] = hn::MulAdd(left[q], right, sums[q][v]);
    }
  }
  SP_UNROLL
  for (int q = 0; q < Queries; ++q) {
    SP_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      Place{column + v * kLanes, lanes}.Store(sums[q][v], out + q * values.size);
    }
  }
}

template <DType Stored>
void MixAs(const TokenRows& values, const float* weights, int64_t count, int64_t stride,
           float* out) {
  const TokenReader reader(values);
  const int64_t size = values.size;
  std::fill_n(out, count * size, 0.0F);
  for (int64_t token = 0; token < values.count; token += kValuesAtOnce) {
    ValueBlock block = {{}, std::min<int64_t>(kValuesAtOnce, values.count - token), size};
    for (int64_t k = 0; k < block.count; ++k) block.rows[k] = reader.Read(token + k);
    ForQueryTiles(count, [&](int64_t first, auto queries_here) SP_VECTOR_LAMBDA {
      constexpr int kQueries = decltype(queries_here)::value;
      const float* own = weights + first * stride + token;
      int64_t i = 0;
      for (; i + kTileVectors * kLanes <= size; i += kTileVectors * kLanes) {
        MixTile<Stored, kQueries, kTileVectors>(block, i, kLanes, own, stride, out + first * size);
      }
      for (; i < size; i += kLanes) {
        MixTile<Stored, kQueries, 1>(block, i, std::min(kLanes, size - i), own, stride,
                                     out + first * size);
      }
    });
  }
  reader.Finish();
}

void Score(const TokenRows& keys, const float* queries, int64_t count, float scale, float* scores,
           int64_t stride) {
  using enum DType;
  const auto score = keys.dtype == kF32   ? ScoreAs<kF32>
                     : keys.dtype == kF16 ? ScoreAs<kF16>
                                          : ScoreAs<kBF16>;
  score(keys, queries, count, scale, scores, stride);
}

void Mix(const TokenRows& values, const float* weights, int64_t count, int64_t stride, float* out) {
  using enum DType;
  const auto mix = values.dtype == kF32   ? MixAs<kF32>
                   : values.dtype == kF16 ? MixAs<kF16>
                                          : MixAs<kBF16>;
  mix(values, weights, count, stride, out);
}

Exponentials Exponentiate(float* scores, int64_t size) {
  constexpr int64_t kSummedInFloat = 128 * kLanes;
  const int64_t whole = size & -kLanes;
  const Floats tail = hn::LoadNOr(Splat(-INFINITY), kTag, scores + whole, size - whole);
  // A NaN may be passed over, but reaches the total.
  Floats even = tail, odd = tail;
  for (int64_t i = 0; i < whole; i += 2 * kLanes) {
    even = hn::Max(even, LoadFloats(scores + i));
    odd = hn::Max(odd, LoadFloats(scores + std::min(i + kLanes, whole - kLanes)));
  }
  Exponentials result = {hn::GetLane(hn::MaxOfLanes(kTag, hn::Max(even, odd))), 0};
  const Floats peak = Splat(result.peak == -INFINITY ? 0 : result.peak);
  const Floats last = ExpOfNegative(hn::Sub(tail, peak));
  Place{whole, size - whole}.Store(last, scores);
  Floats sums = last;
  int64_t i = 0;
  do {
    for (const int64_t end = std::min(whole, i + kSummedInFloat); i < end; i += kLanes) {
      const Floats terms = ExpOfNegative(hn::Sub(LoadFloats(scores + i), peak));
      StoreFloats(terms, scores + i);
      sums = hn::Add(sums, terms);
    }
    result.total += hn::GetLane(hn::SumOfLanes(kTag, sums));
    sums = Splat(0);
  } while (i < whole);
  return result;
}

// Without their signs, floats order as their bits do, and NaN comes last.
float Magnitude(const StridedMatrix& matrix) {
  const hn::RebindToSigned<FloatTag> integers;
  auto most = hn::Zero(integers);
  const auto meet = [&](Floats x) SP_VECTOR_LAMBDA {
    most = hn::Max(most, hn::BitCast(integers, hn::Abs(x)));
  };
  for (int64_t r = 0; r < matrix.rows; ++r) {
    const float* row = matrix.data + r * matrix.row_stride;
    const Place last = Place::Last(matrix.columns);
    for (int64_t i = 0; i < last.start; i += kLanes) meet(LoadFloats(row + i));
    meet(last.Load(row));
  }
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(integers, most)));
}

HWY_INLINE void TurnPairs(const Angles& angles, Place at, Floats& x, Floats& y) {
  const Floats first = hn::NegMulAdd(y, at.Load(angles.sin), hn::Mul(x, at.Load(angles.cos)));
  y = hn::MulAdd(x, at.Load(angles.sin + angles.second),
                 hn::Mul(y, at.Load(angles.cos + angles.second)));
  x = first;
}

void RotateHalves(const float* in, const Angles& angles, float* out) {
  const Angles own = angles;
  const auto turn = [&](Place at) SP_VECTOR_LAMBDA {
    Floats x = at.Load(in), y = at.Load(in + own.half);
    TurnPairs(own, at, x, y);
    at.Store(x, out);
    at.Store(y, out + own.half);
  };
  int64_t i = 0;
  for (; i + kLanes <= own.half; i += kLanes) turn({i});
  if (i < own.half) turn({i, own.half - i});
}

void RotateNeighbours(const float* in, const Angles& angles, float* out) {
  const auto turn = [&](Place at, const float* from, float* to) SP_VECTOR_LAMBDA {
    Floats x, y;
    hn::LoadInterleaved2(kTag, from, x, y);
    TurnPairs(angles, at, x, y);
    hn::StoreInterleaved2(x, y, kTag, to);
  };
  int64_t i = 0;
  for (; i + kLanes <= angles.half; i += kLanes) turn({i}, in + 2 * i, out + 2 * i);
  if (i == angles.half) return;
  float spare[2 * kLanes] = {};
  std::copy(in + 2 * i, in + 2 * angles.half, spare);
  turn({i, angles.half - i}, spare, spare);
  std::copy_n(spare, 2 * (angles.half - i), out + 2 * i);
}

SimdAttention AttentionForTarget() {
  return {Score, Mix, Exponentiate, Magnitude, RotateHalves, RotateNeighbours};
}

}  // namespace
}  // namespace shapeproof::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapeproof {

HWY_EXPORT(AttentionForTarget);

SimdAttention SelectSimdAttention() { return HWY_DYNAMIC_DISPATCH(AttentionForTarget)(); }

}  // namespace shapeproof
#endif
