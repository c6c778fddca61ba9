// Uses the lightest header that needs each dependency, so that the package is quick to test.
#include <flopwise/flopwise.hpp>

#include <cstdio>
#include <string_view>

#ifdef WITH_EIGEN
#include <flopwise/eigen/shapes.hpp>
#endif
#ifdef WITH_IMPORT
#include <flatbuffers/flatbuffers.h>

#include <flopwise/import/io/json.hpp>
#include <flopwise/import/io/proto.hpp>
#include <flopwise/import/keras/containers.hpp>
#endif

using namespace flopwise;

static_assert(std::string_view(FLOPWISE_VERSION) == PACKAGE_VERSION);
static_assert(cost(Linear(9), Shape{25, 16}).macs == 25 * 16 * 9);

int main() {
#ifdef WITH_EIGEN
  if (shape_of(Eigen::MatrixXf(25, 16)) != Shape{25, 16}) return 1;
#endif
#ifdef WITH_IMPORT
  // These link libzip and HDF5, if the package has them. Each must refuse a file that is not there.
  for (const auto read : {detail::keras::config_in_archive, detail::keras::config_in_hdf5}) {
    try {
      read("absent");
      return 2;
    } catch (const Error& error) {
      std::puts(error.what());
    }
  }
#endif
  std::puts("flopwise " FLOPWISE_VERSION);
}
