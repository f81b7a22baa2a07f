#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "opgrad/framework/core/error.h"

// Expects `statement` to throw an opgrad::Error whose message holds `text`.
#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT([&] { statement; },     \
              ::testing::ThrowsMessage<::opgrad::Error>(::testing::HasSubstr(text)))
