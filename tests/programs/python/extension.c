// The extension module `extension`. It uses the stable ABI, so that one build serves every version of Python.
#define Py_LIMITED_API 0x03090000
#include <Python.h>
#include <pthread.h>

#include "fake/device.h"

static pthread_mutex_t device_lock = PTHREAD_MUTEX_INITIALIZER;

static struct ibv_mr* take(void) { return ibv_reg_mr(pd, memory, sizeof memory, 0); }

static PyObject* begin(PyObject* Py_UNUSED(module), PyObject* Py_UNUSED(nothing)) {
  if (context == NULL) open_device();
  Py_RETURN_NONE;
}

static PyObject* end(PyObject* Py_UNUSED(module), PyObject* Py_UNUSED(nothing)) {
  close_device();
  Py_RETURN_NONE;
}

static PyObject* reg_mr(PyObject* Py_UNUSED(module), PyObject* Py_UNUSED(nothing)) {
  return PyLong_FromVoidPtr(take());
}

static PyObject* dereg_mr(PyObject* Py_UNUSED(module), PyObject* mr) {
  return PyLong_FromLong(ibv_dereg_mr(PyLong_AsVoidPtr(mr)));
}

static PyObject* reg_buffer(PyObject* Py_UNUSED(module), PyObject* buffer) {
  return PyLong_FromVoidPtr(ibv_reg_mr(pd, PyByteArray_AsString(buffer), PyByteArray_Size(buffer), 0));
}

static PyObject* send_all(PyObject* Py_UNUSED(module), PyObject* number) {
  const struct ibv_mr* mr = PyLong_AsVoidPtr(number);
  struct ibv_cq* cq = ibv_create_cq(context, 4, NULL, NULL, 0);
  struct ibv_qp_init_attr attributes = {
      .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC};
  struct ibv_sge piece = {(uintptr_t)mr->addr, mr->length, mr->lkey};
  struct ibv_send_wr request = {.sg_list = &piece, .num_sge = 1, .opcode = IBV_WR_SEND}, *refused = NULL;
  return PyLong_FromLong(ibv_post_send(ibv_create_qp(pd, &attributes), &request, &refused));
}

static void* register_natively(void* Py_UNUSED(nothing)) {
  struct ibv_mr* mr = take();
  __asm__ volatile("");  // no tail call
  return mr;
}

// The caller holds the GIL all the while, so a shim that waited for it would hang.
static PyObject* reg_mr_in_thread(PyObject* Py_UNUSED(module), PyObject* Py_UNUSED(nothing)) {
  pthread_t thread;
  void* mr = NULL;
  if (pthread_create(&thread, NULL, register_natively, NULL) != 0 || pthread_join(thread, &mr) != 0) abort();
  return PyLong_FromVoidPtr(mr);
}

// One thread may wait for the lock with the GIL, while another has the lock and not the GIL.
static PyObject* cycle_under_lock(PyObject* Py_UNUSED(module), PyObject* keeps_gil) {
  PyThreadState* state = keeps_gil == Py_True ? NULL : PyEval_SaveThread();
  pthread_mutex_lock(&device_lock);
  ibv_dereg_mr(take());
  pthread_mutex_unlock(&device_lock);
  if (state != NULL) PyEval_RestoreThread(state);
  Py_RETURN_NONE;
}

static PyObject* cycle_while_raising(PyObject* Py_UNUSED(module), PyObject* Py_UNUSED(nothing)) {
  PyErr_SetString(PyExc_KeyError, "pending");
  ibv_dereg_mr(take());
  return NULL;
}

// Returns by how much the list grew during the verbs.
static PyObject* cycle_and_watch(PyObject* Py_UNUSED(module), PyObject* list) {
  const Py_ssize_t before = PyList_Size(list);
  ibv_dereg_mr(take());
  return PyLong_FromSsize_t(PyList_Size(list) - before);
}

static PyMethodDef methods[] = {{"begin", begin, METH_NOARGS, NULL},
                                {"end", end, METH_NOARGS, NULL},
                                {"reg_mr", reg_mr, METH_NOARGS, NULL},
                                {"dereg_mr", dereg_mr, METH_O, NULL},
                                {"reg_buffer", reg_buffer, METH_O, NULL},
                                {"send", send_all, METH_O, NULL},
                                {"reg_mr_in_thread", reg_mr_in_thread, METH_NOARGS, NULL},
                                {"cycle_under_lock", cycle_under_lock, METH_O, NULL},
                                {"cycle_while_raising", cycle_while_raising, METH_NOARGS, NULL},
                                {"cycle_and_watch", cycle_and_watch, METH_O, NULL},
                                {NULL, NULL, 0, NULL}};

PyMODINIT_FUNC PyInit_extension(void) {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "extension", .m_size = -1,
                                   .m_methods = methods};
  if (getenv("KEEPS_A_POOL") != NULL) {
    open_device();
    take();
  }
  return PyModule_Create(&definition);
}
