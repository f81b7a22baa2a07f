// All of opgrad that a program needs, without protobuf. An operator's file includes
// opgrad/framework/graph/op.h; descriptions are in opgrad/framework/graph/descs.h.

#pragma once

#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/core/streams.h"
#include "opgrad/framework/io/checkpoint.h"
#include "opgrad/framework/io/program_file.h"
#include "opgrad/framework/io/tensor_file.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/framework/runtime/executor.h"
#include "opgrad/framework/show/show.h"
#include "opgrad/operators/collective/communicator.h"
#include "opgrad/operators/collective/data_parallel.h"
#include "opgrad/operators/operators.h"
#include "opgrad/operators/train/train.h"
