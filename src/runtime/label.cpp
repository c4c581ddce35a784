#include <coexec/runtime/detail/label.hpp>

#include <cxxabi.h>

#include <cstdlib>
#include <format>
#include <memory>
#include <string_view>

namespace coexec::detail {
namespace {

std::string extractTypeName(std::string_view signature) {
  if (!signature.contains("W = ")) return std::string(signature);  // as under -fno-pretty-templates
  const std::size_t start = signature.find("W = ") + 4;
  return std::string(signature.substr(start, signature.rfind(']') - start));
}

// GCC reports a coroutine as the function that it generates, whose signature contains the mangled original
// name.
std::string extractFunctionName(std::string_view signature) {
  const std::size_t end = signature.rfind(".Frame*");
  const std::size_t start = signature.rfind("::_Z", end);
  if (end == std::string_view::npos || start == std::string_view::npos) return std::string(signature);
  const std::string mangled(signature.substr(start + 2, end - start - 2));
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), &std::free);
  return name ? std::string(name.get()) : std::string(signature);
}

}  // namespace

std::string formatLabel(Label label) {
  if (!label) return {};
  if (const CallableName* work = label.getCallableName()) return extractTypeName(work->signature);
  const std::source_location location = label.getLocation();
  return std::format("{} at {}:{}", extractFunctionName(location.function_name()), location.file_name(),
                     location.line());
}

}  // namespace coexec::detail
