// Every op. A new one is a struct in one of these files and an entry in op.cpp's table.
#pragma once

#include "ir/ops/attention.h"
#include "ir/ops/conformer.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/image.h"
#include "ir/ops/layout.h"
#include "ir/ops/linear.h"
#include "ir/ops/mixture.h"
#include "ir/ops/norm.h"
#include "ir/ops/pooling.h"
#include "ir/ops/products.h"
#include "ir/ops/recurrent.h"
#include "ir/ops/reductions.h"
#include "ir/ops/sample.h"
#include "ir/ops/shape.h"
#include "ir/ops/wide.h"
