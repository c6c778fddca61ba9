#include "flopwise/eigen/executor.hpp"

namespace flopwise {

template NodeKernel<float> find_kernel(BuiltinOps, const Node&);
template NodeKernel<double> find_kernel(BuiltinOps, const Node&);
template NodeKernel<Counted> find_kernel(BuiltinOps, const Node&);

template class Executor<float>;
template class Executor<double>;
template class Executor<Counted>;

}  // namespace flopwise
