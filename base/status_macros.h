#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define SP_RETURN_IF_ERROR(expression)                                            \
  do {                                                                            \
    if (absl::Status sp_status = (expression); !sp_status.ok()) return sp_status; \
  } while (false)

#define SP_JOIN_NOW(a, b) a##b
#define SP_JOIN(a, b) SP_JOIN_NOW(a, b)

#define SP_ASSIGN_OR_RETURN(target, expression)                                           \
  auto SP_JOIN(sp_result_, __LINE__) = (expression);                                      \
  if (!SP_JOIN(sp_result_, __LINE__).ok()) return SP_JOIN(sp_result_, __LINE__).status(); \
  target = *std::move(SP_JOIN(sp_result_, __LINE__))
