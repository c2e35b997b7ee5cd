/* A plugin with state: the exponentially weighted mean of one field, for each key.
 *
 *   SELECT device, level FROM smooth(readings, field => 'temp', weight => 0.5) */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir/operator.h>

typedef struct {
  double level; /* NaN before the first row. */
  double weight;
  char field[];
} smoother;

static void* create(const weir_object* args, weir_call* call) {
  double weight = 0.1;
  args->number(args, "weight", &weight);
  if (weight <= 0 || weight > 1) {
    call->fail(call, "weight must be above 0 and at most 1");
    return NULL;
  }
  const char* field = args->text(args, "field", NULL);
  if (!field) field = "value";
  smoother* self = malloc(sizeof *self + strlen(field) + 1);
  if (!self) abort(); /* Weir starts the plugin again. */
  self->level = NAN;
  self->weight = weight;
  strcpy(self->field, field);
  return self;
}

static void row(void* instance, const weir_object* row, weir_call* call) {
  smoother* self = instance;
  double value = 0;
  if (!row->number(row, self->field, &value)) {
    call->fail(call, "the field is not a number");
    return;
  }
  self->level = isnan(self->level) ? value : (1 - self->weight) * self->level + self->weight * value;

  const size_t room = strlen(call->key) + 64;
  char* json = malloc(room);
  if (!json) abort();
  const int size = snprintf(json, room, "{\"device\":%s,\"level\":%.17g}", call->key, self->level);
  call->emit(call, json, (size_t)size);
  free(json);
}

static void snapshot(void* instance, weir_call* call) {
  const smoother* self = instance;
  call->save(call, &self->level, sizeof self->level);
}

static void restore(void* instance, const void* bytes, size_t size, weir_call* call) {
  smoother* self = instance;
  if (size == sizeof self->level) {
    memcpy(&self->level, bytes, size);
  } else {
    call->fail(call, "this state is not a level");
  }
}

const weir_operator* weir_operator_entry(void) {
  static const weir_operator smooth = {.abi = WEIR_OPERATOR_ABI,
                                       .create = create,
                                       .destroy = free,
                                       .row = row,
                                       .snapshot = snapshot,
                                       .restore = restore};
  return &smooth;
}
