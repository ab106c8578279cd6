#include "engine/backends/cpu/operators/panel_writer.h"

#include "engine/backends/cpu/cpu_context.h"

namespace shapeproof {

void PanelWriter::Write(const PanelSums& panel, const ColumnTerms& terms, int64_t start) {
  start += panel.first_column * column_stride_;
  if (column_stride_ == 1 && output_.activation.curve == nullptr &&
      (panel.columns == panel.stride || output_.form == SumsAs::kBytes)) {
    return scales_.finish(panel, terms, output_, start, row_stride_);
  }
  const int64_t rows = CeilDiv(panel.rows, kRowUnit) * kRowUnit;
  // An activation also passes over the lanes that hold no result.
  if (const int64_t size = rows * panel.stride; cleared_ < size) {
    std::fill_n(results_, size, 0.0F);
    if (column_stride_ != 1) std::fill_n(turned_, size, 0.0F);
    cleared_ = size;
  }
  scales_.scale(panel, terms, output_.form, results_);
  if (column_stride_ == 1)
    return scales_.write({results_, panel.rows, panel.columns, panel.stride}, output_, start,
                         row_stride_);
  cpu_.matrices.copy({results_, panel.columns, panel.rows, 1, panel.stride}, turned_, rows);
  scales_.write({turned_, panel.columns, panel.rows, rows}, output_, start, column_stride_);
}

}  // namespace shapeproof
