#pragma once

#include "poplar/StackSizeDefs.hpp"
