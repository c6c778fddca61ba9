#pragma once
// Where the optional reference data is. A test that needs a folder skips, visibly, when it was not given.

#include <gtest/gtest.h>

#include <filesystem>

namespace support {

#ifdef FLOPWISE_REFERENCE_DIR
inline const std::filesystem::path reference_dir = FLOPWISE_REFERENCE_DIR;
#else
inline const std::filesystem::path reference_dir;
#endif

#ifdef FLOPWISE_FAULTS_DIR
inline const std::filesystem::path faults_dir = FLOPWISE_FAULTS_DIR;
#else
inline const std::filesystem::path faults_dir;
#endif

#ifdef FLOPWISE_ONNX_TESTDATA_DIR
inline const std::filesystem::path onnx_testdata_dir = FLOPWISE_ONNX_TESTDATA_DIR;
#else
inline const std::filesystem::path onnx_testdata_dir;
#endif

}  // namespace support

#define SKIP_WITHOUT_REFERENCE() \
  if (::support::reference_dir.empty()) GTEST_SKIP() << "FLOPWISE_REFERENCE_DIR is not set"

#define SKIP_WITHOUT_FAULTS() \
  if (::support::faults_dir.empty()) GTEST_SKIP() << "FLOPWISE_FAULTS_DIR is not set"

#define SKIP_WITHOUT_ONNX_TESTDATA() \
  if (::support::onnx_testdata_dir.empty()) GTEST_SKIP() << "FLOPWISE_ONNX_TESTDATA_DIR is not set"
