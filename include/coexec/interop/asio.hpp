#pragma once

// Everything for Boost.Asio 1.74 and later. For standalone Asio, define COEXEC_STANDALONE_ASIO throughout
// the program.

#include <coexec/interop/asio_context.hpp>
#include <coexec/interop/asio_token.hpp>
#include <coexec/interop/asio_wait.hpp>
