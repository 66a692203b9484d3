/* For a destination whose library blocks. */
#ifndef CDC_BUSY_H
#define CDC_BUSY_H

/*
 * If the time between the two grows long, the worker is told of that trouble, and the shipper still
 * exits once the worker is gone. Meanwhile only shipper_fail(), shipper_lacks() and
 * shipper_report() may talk to it.
 */
extern void busy_begin(const char *trouble);
extern void busy_end(void);

#endif
