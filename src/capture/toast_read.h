/* Reads back a TOAST value that an update left alone, and that the WAL therefore lacks. */
#ifndef CDC_TOAST_READ_H
#define CDC_TOAST_READ_H

typedef enum ToastRead
{
	TOAST_READ,
	TOAST_REPLACED, /* a later change replaced or deleted it, and will settle the row */
	TOAST_REFUSED,	/* it may still be the row's value, but cannot be read now */
} ToastRead;

extern ToastRead toast_read(Datum *value);

#endif
