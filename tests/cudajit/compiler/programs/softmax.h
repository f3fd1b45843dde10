#ifndef SOFTMAX_H
#define SOFTMAX_H

#include <cstdint>
#include <stdexcept>

struct Shape {
    int rows, columns;
};

#define CHECK(call) \
    if (cudaError_t status = (call)) throw std::runtime_error(cudaGetErrorString(status))

#endif
