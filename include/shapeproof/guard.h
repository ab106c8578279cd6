/* Checks a model's inputs against the contract that `shapeproof contract` wrote for it.
 *
 * A contract never changes once loaded, so any number of threads may use it at once. A check
 * allocates nothing unless it fails.
 *
 * Each `report` argument may be null. Otherwise it is set to null if the call succeeds, and to a
 * report that the caller must free if it fails (or to null, if memory ran out). */
#ifndef SHAPEPROOF_GUARD_H
#define SHAPEPROOF_GUARD_H

/* NOLINTBEGIN(modernize-*): this is C. */
#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct shapeproof_contract shapeproof_contract;
typedef struct shapeproof_report shapeproof_report;

/* Do not run the model on inputs whose status is negative. */
typedef enum shapeproof_status {
  SHAPEPROOF_OK = 0,
  /* No condition is broken, but a dim lies outside the sizes that the proof covers, as an empty
   * batch does by default. The model may or may not run. */
  SHAPEPROOF_UNCOVERED = 1,
  /* The inputs break a condition. */
  SHAPEPROOF_REFUSED = -1,
  /* The call was wrong, or a file could not be used. */
  SHAPEPROOF_ERROR = -2
} shapeproof_status;

/* The part of an input that a violation points at. */
typedef enum shapeproof_part {
  SHAPEPROOF_PART_NONE = 0,
  SHAPEPROOF_PART_DTYPE = 1,
  SHAPEPROOF_PART_RANK = 2,
  SHAPEPROOF_PART_DIM = 3,
  SHAPEPROOF_PART_ELEMENT = 4
} shapeproof_part;

/* One broken condition. Its pointers live as long as its report. Only the library makes one, and a
 * later release may add fields at its end. */
typedef struct shapeproof_violation {
  const char* condition; /* "every element of input_ids must lie in -30522..30521" */
  const char* input;     /* The first that the condition reads, or "" if it reads none. */
  /* The coordinates of the first element that breaks it, or the axis of a dim. For a dtype or a
   * rank there are none. */
  const int64_t* position;
  size_t position_size;
  const char* actual;  /* "30522": the element, dim, dtype or rank, as text. */
  const char* message; /* All that is here, on one line. */
  shapeproof_part part;
  /* The constraint that a range of elements stands for, and its node. Otherwise both are "". */
  const char* constraint; /* "Gather.index_in_bounds" */
  const char* node;
} shapeproof_violation;

/* These return null on failure. */
shapeproof_contract* shapeproof_contract_load(const char* path, shapeproof_report** report);
shapeproof_contract* shapeproof_contract_parse(const char* json, size_t size,
                                               shapeproof_report** report);
/* Takes the contract that is stored in an ONNX file, and checks that it is that model's. */
shapeproof_contract* shapeproof_contract_load_from_model(const char* path,
                                                         shapeproof_report** report);
void shapeproof_contract_free(shapeproof_contract* contract);

/* An error unless the contract was written for the ONNX file at `path` and its external data. */
shapeproof_status shapeproof_contract_match_model(const shapeproof_contract* contract,
                                                  const char* path, shapeproof_report** report);

/* Each returns null past the end of its list. */
const char* shapeproof_input_name(const shapeproof_contract* contract, size_t index);
const char* shapeproof_output_name(const shapeproof_contract* contract, size_t index);
/* The conditions that the inputs alone do not decide. Inputs that pass may still break them. */
const char* shapeproof_unchecked(const shapeproof_contract* contract, size_t index);

/* `inputs` are in the order of shapeproof_input_name, and may be strided. Those with a condition
 * on their contents must be in host memory. */
shapeproof_status shapeproof_check(const shapeproof_contract* contract, const DLTensor* inputs,
                                   size_t count, shapeproof_report** report);
/* Leaves out the conditions on contents, and never reads `data`. */
shapeproof_status shapeproof_check_shapes(const shapeproof_contract* contract,
                                          const DLTensor* inputs, size_t count,
                                          shapeproof_report** report);

/* -1 if it is not known, or if there is no such output. It is at most SHAPEPROOF_MAX_RANK. */
#define SHAPEPROOF_MAX_RANK 32
int shapeproof_output_rank(const shapeproof_contract* contract, size_t output);
/* Checks the inputs' shapes and, unless that fails, writes one size for each axis of the output.
 * A size is -1 if contents decide it, or if the inputs are not covered. */
shapeproof_status shapeproof_output_shape(const shapeproof_contract* contract,
                                          const DLTensor* inputs, size_t count, size_t output,
                                          int64_t* shape, shapeproof_report** report);

/* The error, or the message of each violation on a line of its own. "" for a null report. */
const char* shapeproof_report_text(const shapeproof_report* report);
/* Null past the last one. */
const shapeproof_violation* shapeproof_report_violation(const shapeproof_report* report,
                                                        size_t index);
void shapeproof_report_free(shapeproof_report* report);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
