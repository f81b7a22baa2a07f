// Every operator's function.

#pragma once

#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/nn/activation.h"
#include "opgrad/operators/nn/batch_norm.h"
#include "opgrad/operators/nn/data_norm.h"
#include "opgrad/operators/nn/dropout.h"
#include "opgrad/operators/nn/embedding.h"
#include "opgrad/operators/nn/loss.h"
#include "opgrad/operators/optimizer/sparse_rows.h"
#include "opgrad/operators/random/random.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/operators/train/batch_norm_layers.h"
#include "opgrad/operators/train/data_norm_layers.h"
#include "opgrad/operators/train/embedding_layers.h"
#include "opgrad/operators/train/linear_layers.h"
#include "opgrad/operators/train/optimizers.h"
