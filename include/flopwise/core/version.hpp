#pragma once

/// The library's version, for `#if`. The build system and the packages read it from these three lines.
#define FLOPWISE_VERSION_MAJOR 0
#define FLOPWISE_VERSION_MINOR 2
#define FLOPWISE_VERSION_PATCH 0

#define FLOPWISE_DETAIL_JOIN_VERSION(major, minor, patch) #major "." #minor "." #patch
#define FLOPWISE_DETAIL_VERSION(major, minor, patch) FLOPWISE_DETAIL_JOIN_VERSION(major, minor, patch)

/// The version as a string literal, "major.minor.patch".
#define FLOPWISE_VERSION FLOPWISE_DETAIL_VERSION(FLOPWISE_VERSION_MAJOR, FLOPWISE_VERSION_MINOR, FLOPWISE_VERSION_PATCH)
