#pragma once

#include "../ipupy/quarter.hpp"
