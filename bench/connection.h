#pragma once

// Opens the first device, sends one message over a QP that is connected to itself, and releases everything.
void connect_once(void);
