// Gives the names of libcu++, whose headers are twins of the standard ones, to namespace std.
#pragma once
namespace std {
using namespace ::cuda::std;
}
