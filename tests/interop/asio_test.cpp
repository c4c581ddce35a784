// The cases are in three headers, so that Asio is compiled once.
#include "asio_context_test.hpp"
#include "asio_token_test.hpp"
#include "asio_wait_test.hpp"
