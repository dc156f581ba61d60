// What a front end needs to turn its users' bytes into a model's inputs: text, sound and tensors.
#pragma once

#include "artifact/call/host_tensor.h"
#include "audio/loudness.h"
#include "audio/recording.h"
#include "compiler/pt2/archive/tensor_files.h"
#include "compiler/readers/safetensors/safetensors.h"
#include "text/markers.h"
#include "text/tokenizer/base64.h"
#include "text/unicode.h"
