// The objects that the kernel knows, and which of them keep which alive.
#include "kernel.h"

static struct object objects[MAX_OBJECTS];
static uint32_t last_number;

struct object* create_object(struct file* file, enum kind kind) {
  if (++last_number == MAX_OBJECTS) fail("too many objects");
  objects[last_number] = (struct object){.kind = kind, .number = last_number, .file = file};
  return &objects[last_number];
}

static struct object* find_any(uint32_t number) {
  return number < MAX_OBJECTS && objects[number].kind != FREE ? &objects[number] : NULL;
}

struct object* find_object(uint32_t number, enum kind kind) {
  struct object* object = find_any(number);
  return object && object->kind == kind ? object : NULL;
}

void hold(struct object* child, uint32_t parent) {
  struct object* held = find_any(parent);
  if (!held) return;
  for (int i = 0; i < MAX_PARENTS; i++) {
    if (child->parents[i]) continue;
    child->parents[i] = held;
    held->children++;
    return;
  }
  fail("an object has too many parents");
}

int destroy_object(uint32_t number) {
  struct object* object = find_any(number);
  if (!object) return ENOENT;
  if (object->children) return EBUSY;
  for (int i = 0; i < MAX_PARENTS && object->parents[i]; i++) object->parents[i]->children--;
  object->kind = FREE;
  return 0;
}

void destroy_objects_of(const struct file* file) {
  // A child is younger than its parents, so it goes first.
  for (uint32_t number = last_number; number > 0; number--)
    if (objects[number].file == file) destroy_object(number);
}

void complete_all_sends(void) {
  for (uint32_t number = 1; number <= last_number; number++) {
    struct object* qp = find_object(number, QP);
    if (qp && qp->qp.sends.count) qp->file->driver->complete_sends(qp);
  }
}
