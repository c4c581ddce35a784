#pragma once

// These are macros so that a program can test them with #if.
// NOLINTBEGIN(modernize-macro-to-enum)

/// The major version of these headers.
#define COEXEC_VERSION_MAJOR 0
/// The minor version of these headers. Each minor version has its own soname.
#define COEXEC_VERSION_MINOR 2
/// The patch version of these headers.
#define COEXEC_VERSION_PATCH 0
/// The version as one integer for comparisons: major * 10000 + minor * 100 + patch.
#define COEXEC_VERSION (COEXEC_VERSION_MAJOR * 10000 + COEXEC_VERSION_MINOR * 100 + COEXEC_VERSION_PATCH)

// NOLINTEND(modernize-macro-to-enum)
