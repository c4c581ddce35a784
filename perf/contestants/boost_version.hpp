#pragma once

#include <boost/version.hpp>
#include <string>

namespace perf {

inline std::string boostVersion(const std::string& library) {
  return "Boost." + library + " " + std::to_string(BOOST_VERSION / 100000) + "." +
         std::to_string(BOOST_VERSION / 100 % 1000);
}

}  // namespace perf
