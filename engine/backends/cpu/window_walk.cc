#include "engine/backends/cpu/window_walk.h"

#include <array>
#include <cstring>

namespace shapeproof {
namespace {

// Columns of a panel that lie on one row of the output.
struct Segment {
  Point start;
  int64_t column, length;
};

// Copies of a fixed size are inlined, which matters for runs this short.
void CopyShortRun(const float* source, int64_t step, int64_t length, float* target) {
  constexpr int64_t kChunk = 4;
  if (step != 1 || length < kChunk) {
    for (int64_t i = 0; i < length; ++i) target[i] = source[i * step];
    return;
  }
  for (int64_t i = 0; i < length; i += kChunk) {
    const int64_t at = std::min(i, length - kChunk);
    std::memcpy(target + at, source + at, kChunk * sizeof(float));
  }
}

}  // namespace

void UnfoldPanel(const Window& window, const float* in, const PanelSpan& span, float* panel) {
  std::array<Segment, kMaxPanelWidth> segments;
  size_t segment_count = 0;
  for (int64_t column = 0; column < span.columns; column += segments[segment_count++].length) {
    const Point start = PointAt(span.first_column + column, window.out);
    segments[segment_count] = {start, column,
                               std::min(span.columns - column, window.out[2] - start[2])};
  }

  std::fill_n(panel, span.rows * span.width, 0.0F);
  const int64_t taps = Volume(window.kernel);
  const int64_t plane = Volume(window.in);
  // Every channel has a tap at the same positions, so the runs are found once for them all.
  for (int64_t first = 0; first < std::min(taps, span.rows); ++first) {
    const Point k = PointAt((span.first_row + first) % taps, window.kernel);
    const int64_t inside = FirstToReach(window, 2, k[2], 0);
    const int64_t outside = FirstToReach(window, 2, k[2], window.in[2]);
    const float* first_channel = in + (span.first_row + first) / taps * plane;
    for (const auto& [start, column, length] : absl::MakeSpan(segments.data(), segment_count)) {
      const int64_t z = window.Source<false>(0, start[0], k[0]);
      const int64_t y = window.Source<false>(1, start[1], k[1]);
      const int64_t begin = std::max(start[2], inside);
      const int64_t end = std::min(start[2] + length, outside);
      if (z < 0 || y < 0 || begin >= end) continue;
      int64_t source = (z * window.in[1] + y) * window.in[2] + window.Reach(2, begin, k[2]);
      float* target = panel + column + begin - start[2];
      for (int64_t row = first; row < span.rows; row += taps, source += plane) {
        CopyShortRun(first_channel + source, window.strides[2], end - begin,
                     target + row * span.width);
      }
    }
  }
}

}  // namespace shapeproof
