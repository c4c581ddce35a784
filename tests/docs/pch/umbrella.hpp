// The precompiled header of the programs in the docs.
#include <coexec/coexec.hpp>
