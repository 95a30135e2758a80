// Namespace poplar. Every header in poplar/ stands for this one, since programs lean on indirect includes.
#pragma once

#include "host/device.hpp"
#include "host/engine.hpp"
#include "host/graph.hpp"
#include "host/instrumentation.hpp"
#include "host/quarter.hpp"
#include "host/tools.hpp"
