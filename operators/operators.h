// Every operator's function.

#pragma once

#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/nn/activation.h"
#include "opgrad/operators/nn/loss.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/operators/train/linear_layers.h"
#include "opgrad/operators/train/optimizers.h"
