/* The interface for an operator that is a shared library. It is C, and links against nothing:
 *
 *   cc -shared -fPIC -o libmine.so mine.c
 *
 * Weir loads the library in a process of its own and calls it from one thread. It makes one instance for
 * each key, or a single one for an operator with no key. Pointers that Weir passes are valid until the call
 * returns, and what the plugin passes is copied. */
#ifndef WEIR_OPERATOR_H
#define WEIR_OPERATOR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes with any change to the structures below. A plugin of another version is refused. */
#define WEIR_OPERATOR_ABI 1

/* NOLINTBEGIN(modernize-*,readability-identifier-naming) */

/* A JSON object: a row, or the arguments from the SQL. */
typedef struct weir_object weir_object;
struct weir_object {
  const char* json; /* Ends with a NUL, which `size` does not count. */
  size_t size;
  /* 1 if the member is a number or text that spells one, and then it is in *value; else 0. */
  int (*number)(const weir_object* self, const char* name, double* value);
  /* The member as text that ends with a NUL; NULL if it is absent or null. `size` may be NULL. */
  const char* (*text)(const weir_object* self, const char* name, size_t* size);
};

/* What Weir is asking, and the way to answer. */
typedef struct weir_call weir_call;
struct weir_call {
  const char* key; /* As JSON: null with no key, the value of one column, or an array of several. */
  int64_t time_us; /* In `row`, its event time in microseconds since 1970. */
  int replay;      /* 1 if this only rebuilds state: the output is dropped, so skip side effects. */
  /* Adds an output row, which is a JSON object. In `row`, `merge` and `finish`. */
  void (*emit)(weir_call* self, const char* json, size_t size);
  /* Appends to the saved state. In `snapshot`. */
  void (*save)(weir_call* self, const void* bytes, size_t size);
  /* Refuses the row, or whatever else was asked, with a reason for people. */
  void (*fail)(weir_call* self, const char* message);
};

typedef struct weir_operator {
  uint32_t abi; /* WEIR_OPERATOR_ABI. It stays first in every version. */

  /* Returns the instance that the others are given, which may be NULL. At each start of the plugin, one is
   * made with a null key and destroyed at once, so that it can fail on bad arguments. One that fails is not
   * destroyed. */
  void* (*create)(const weir_object* args, weir_call* call);
  void (*destroy)(void* instance);
  /* The only function that may not be NULL. */
  void (*row)(void* instance, const weir_object* row, weir_call* call);
  /* At the end of finite input. */
  void (*finish)(void* instance, weir_call* call);

  /* For `snapshot = true`. `restore` is given a new instance and what `snapshot` saved. */
  void (*snapshot)(void* instance, weir_call* call);
  void (*restore)(void* instance, const void* bytes, size_t size, weir_call* call);
  /* For `merge = true`: takes in what `snapshot` saved of other rows with the same key. */
  void (*merge)(void* instance, const void* bytes, size_t size, weir_call* call);
} weir_operator;

/* The one symbol that a plugin exports. */
__attribute__((visibility("default"))) const weir_operator* weir_operator_entry(void);

/* NOLINTEND(modernize-*,readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
