#pragma once

#include <shapeproof/guard.h>

#include "engine/contract/guard/fed_tensor.h"

namespace shapeproof {

// shapeproof_check, with a way to read other memory than the host's. `device` may be null.
shapeproof_status CheckInputs(const shapeproof_contract* contract, const DLTensor* inputs,
                              size_t count, DeviceReader* device, shapeproof_report** report);

}  // namespace shapeproof
