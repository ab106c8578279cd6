/* Checks one sentence against a contract before an engine sees it.
 *
 *   shapeproof contract tiny_bert.onnx --output tiny_bert.json
 *   check_tokens tiny_bert.json tiny_bert.onnx 101 7 999
 *
 * Exits 0 if the tokens pass, 1 if they are refused, and 2 on an error. */
#include <inttypes.h>
#include <shapeproof/guard.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMaxInputs = 3, kMaxTokens = 4096 };

static int Fail(shapeproof_status status, shapeproof_report* report) {
  const shapeproof_violation* violation;
  if (status == SHAPEPROOF_ERROR) fprintf(stderr, "error: %s\n", shapeproof_report_text(report));
  for (size_t i = 0; (violation = shapeproof_report_violation(report, i)) != NULL; ++i) {
    fprintf(stderr, "refused %s: %s\n", violation->input, violation->message);
  }
  shapeproof_report_free(report);
  return status == SHAPEPROOF_REFUSED ? 1 : 2;
}

static int Check(const shapeproof_contract* contract, int64_t* tokens, int64_t token_count) {
  /* With strides of 0, one number stands for a whole mask. */
  int64_t one = 1, zero = 0, repeat[2] = {0, 0}, shape[2] = {1, token_count};
  DLTensor inputs[kMaxInputs];
  size_t count = 0;
  const char* name;
  for (; count < kMaxInputs && (name = shapeproof_input_name(contract, count)) != NULL; ++count) {
    DLTensor tensor = {tokens, {kDLCPU, 0}, 2, {kDLInt, 64, 1}, shape, NULL, 0};
    if (strcmp(name, "input_ids") != 0) {
      tensor.data = strcmp(name, "attention_mask") == 0 ? &one : &zero;
      tensor.strides = repeat;
    }
    inputs[count] = tensor;
  }

  shapeproof_report* report;
  shapeproof_status status = shapeproof_check(contract, inputs, count, &report);
  if (status < 0) return Fail(status, report);
  if (status == SHAPEPROOF_UNCOVERED) printf("the proof does not cover this shape\n");
  for (size_t i = 0; shapeproof_unchecked(contract, i) != NULL; ++i) {
    printf("unchecked: %s\n", shapeproof_unchecked(contract, i));
  }

  int64_t sizes[SHAPEPROOF_MAX_RANK];
  status = shapeproof_output_shape(contract, inputs, count, 0, sizes, &report);
  if (status < 0) return Fail(status, report);
  printf("%s will have the shape", shapeproof_output_name(contract, 0));
  for (int axis = 0; axis < shapeproof_output_rank(contract, 0); ++axis) {
    printf(" %" PRId64, sizes[axis]);
  }
  printf("\n");
  return 0;
}

int main(int argc, char** argv) {
  static int64_t tokens[kMaxTokens];
  if (argc < 3 || argc - 3 > kMaxTokens) {
    fprintf(stderr, "usage: check_tokens CONTRACT.json MODEL.onnx TOKEN...\n");
    return 2;
  }
  for (int i = 3; i < argc; ++i) tokens[i - 3] = strtoll(argv[i], NULL, 10);

  shapeproof_report* report;
  shapeproof_contract* contract = shapeproof_contract_load(argv[1], &report);
  if (contract == NULL) return Fail(SHAPEPROOF_ERROR, report);
  const shapeproof_status status = shapeproof_contract_match_model(contract, argv[2], &report);
  const int exit_code = status < 0 ? Fail(status, report) : Check(contract, tokens, argc - 3);
  shapeproof_contract_free(contract);
  return exit_code;
}
