// The part of XLA's stable C interface for custom calls that pytopk uses. Its own header comes only with
// jaxlib, which is too large to ask of a build.
#pragma once

#include <cstddef>
#include <cstdint>

namespace pytopk::xla {

constexpr int kMajorVersion = 0;  // XLA refuses a handler of another
constexpr int kMetadataRequest = 1, kUnknownError = 2;

struct Extension {
  std::size_t size;
  int type;
  Extension* next;
};

struct Version {
  std::size_t size;
  Extension* extension;
  int major, minor;
};

struct Metadata {
  std::size_t size;
  Version version;
  std::uint32_t traits;
};

struct MetadataRequest {
  Extension base;
  Metadata* metadata;
};

struct ErrorRequest {
  std::size_t size;
  Extension* extension;
  const char* message;
  int code;
};

struct StreamRequest {
  std::size_t size;
  Extension* extension;
  void* context;
  void* stream;
};

// The functions return an error, or null.
struct Api {
  std::size_t size;
  Extension* extension;
  Version version;
  void* internal;
  void* (*create_error)(ErrorRequest*);
  void* unused[3];
  void* (*get_stream)(StreamRequest*);
};

struct Buffer {
  std::size_t size;
  Extension* extension;
  int type;
  void* data;
  std::int64_t rank;
  std::int64_t* extents;
};

struct Buffers {
  std::size_t size;
  Extension* extension;
  std::int64_t count;
  int* kinds;
  Buffer** items;
};

struct Text {
  const char* start;
  std::size_t length;
};

struct Attributes {
  std::size_t size;
  Extension* extension;
  std::int64_t count;
  int* kinds;
  Text** names;
  Text** items;  // where they are strings
};

struct Frame {
  std::size_t size;
  Extension* extension;
  const Api* api;
  void* context;
  int stage;
  Buffers inputs, outputs;
  Attributes attributes;
};

// XLA first calls a handler to ask for its version. Minor versions only add to the structs above.
inline bool answer_if_asked(Frame* frame) {
  if (!frame->extension || frame->extension->type != kMetadataRequest) return false;
  Metadata* metadata = reinterpret_cast<MetadataRequest*>(frame->extension)->metadata;
  metadata->version = {sizeof(Version), nullptr, kMajorVersion, frame->api->version.minor};
  metadata->traits = 0;
  return true;
}

inline void* error(Frame* frame, const char* message) {
  ErrorRequest request{sizeof(request), nullptr, message, kUnknownError};
  return frame->api->create_error(&request);
}

inline void* get_stream(Frame* frame, std::uintptr_t* stream) {
  StreamRequest request{sizeof(request), nullptr, frame->context, nullptr};
  void* failure = frame->api->get_stream(&request);
  *stream = reinterpret_cast<std::uintptr_t>(request.stream);
  return failure;
}

}  // namespace pytopk::xla
