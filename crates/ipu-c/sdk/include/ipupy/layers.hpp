// Convolutions, pooling and normalisation. They are apart from the other libraries so that only the programs
// that use them spend the time to compile them.
#pragma once

#include "poplibs.hpp"

#include "layers/convolution.hpp"
#include "layers/norms.hpp"
#include "layers/pooling.hpp"
