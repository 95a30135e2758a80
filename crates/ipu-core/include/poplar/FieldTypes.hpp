#pragma once

#include "../ipupy/fields.hpp"
