/* Checks tensors that are on a GPU. Link libshapeproof_guard_cuda, which holds the whole guard
 * library, in place of libshapeproof_guard. */
#ifndef SHAPEPROOF_GUARD_CUDA_H
#define SHAPEPROOF_GUARD_CUDA_H

#include <shapeproof/guard.h>

#ifdef __cplusplus
extern "C" {
#endif

struct CUstream_st; /* cudaStream_t points to one. */

/* As shapeproof_check, but inputs may also be in the memory of the current CUDA device. They are
 * read where they are, by kernels on `stream`, and the call waits for those. `scratch` is 8 bytes
 * of device memory, aligned to 8, that nothing else uses during the call. */
shapeproof_status shapeproof_check_cuda(const shapeproof_contract* contract, const DLTensor* inputs,
                                        size_t count, struct CUstream_st* stream, void* scratch,
                                        shapeproof_report** report);

#ifdef __cplusplus
}
#endif

#endif
