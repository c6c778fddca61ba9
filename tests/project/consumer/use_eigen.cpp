#include <flopwise/eigen.hpp>

using namespace flopwise;

int main() {
  const Eigen::MatrixXf a(25, 16), b(16, 9);
  return cost(MatMul{}, shape_of(a), shape_of(b)).macs == 25 * 16 * 9 ? 0 : 1;
}
