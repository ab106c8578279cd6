// The combinations of dtypes that each TOSA operator allows.
#pragma once

#include <string>
#include <vector>

#include "ops/tosa/target.h"
#include "ops/types/dtype.h"

namespace shapeproof::tosa {

using DTypes = std::vector<DType>;

struct TypeRow {
  DTypes dtypes;  // The operator's rule says what each column is.
  Features needs = 0;
};
using TypeTable = std::vector<TypeRow>;

// `op` has a table, and its name has no domain.
TypeTable TypeTableOf(const std::string& op);

// Null if there is none.
const TypeRow* FindRow(const TypeTable& table, const DTypes& dtypes);
// The rows that differ from `dtypes` in the fewest columns.
TypeTable NearestRows(const TypeTable& table, const DTypes& dtypes);

// "(i8, i8, i32)"
std::string RowText(const DTypes& dtypes);
// "(i8, i32) with pro_int; (f32, i32) with pro_fp"
std::string TableText(const TypeTable& table, const char* separator);

}  // namespace shapeproof::tosa
