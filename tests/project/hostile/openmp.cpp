// Built with OpenMP, where Eigen shares a large product out among threads.
#include <omp.h>

#include <flopwise/eigen/regions.hpp>

using namespace flopwise;

namespace {

constexpr Dim side = 96;

template <class S>
void multiply(const Eigen::MatrixX<S>& x) {
  static_cast<void>(Eigen::MatrixX<S>(x * x));
}

bool counts_all() {
  const Eigen::MatrixX<Counted> counted = Eigen::MatrixX<Counted>::Constant(side, side, 2);
  const Eigen::MatrixX<Tracked> tracked = Eigen::MatrixX<Tracked>::Constant(side, side, 2);
  const auto own_loop = [&] {
#pragma omp parallel for num_threads(3)
    for (Dim row = 0; row < side; ++row) static_cast<void>(counted(row, 0) / 2);
  };
  // Eigen also scales each block of each sum by one.
  return count_operations([&] { multiply(counted); }).multiplies >= side * side * side &&
         count_regions([&] { multiply(tracked); }).total().macs == side * side * side &&
         count_operations(own_loop).divides == side;
}

}  // namespace

int main() {
  omp_set_num_threads(4);
  if (!counts_all()) return 1;
  Eigen::setNbThreads(2);
  if (!counts_all()) return 2;
  int threads = 0;
#pragma omp parallel reduction(+ : threads)
  ++threads;
  return threads == 4 ? 0 : 3;
}
